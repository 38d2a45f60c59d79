#pragma once

// How many of a kernel's blocks fit on an SM, what stops more, and what would let more in.

#include <optional>
#include <string>

#include "collector/model/report.hpp"

namespace lightgap::analysis {

inline constexpr std::string_view kTheoreticalOccupancy = "sm__maximum_warps_per_active_cycle_pct";
inline constexpr std::string_view kWaves = "launch__waves_per_multiprocessor";
inline constexpr std::string_view kGridSize = "launch__grid_size";
inline constexpr std::string_view kBlockSize = "launch__block_size";
inline constexpr std::string_view kSmCount = "launch__sm_count";
inline constexpr std::string_view kRegisters = "launch__registers_per_thread";
inline constexpr std::string_view kStaticShared = "launch__shared_mem_per_block_static";
inline constexpr std::string_view kDynamicShared = "launch__shared_mem_per_block_dynamic";

// Adds the figures that follow from the launch and the device, under the names that exports give them.
// A figure that an export already holds is kept.
void add_launch_metrics(const Kernel& kernel, const Device& device, Metrics& metrics);

// From the figures that add_launch_metrics leaves.
std::optional<Occupancy> occupancy_of(const Metrics& metrics);

// The smallest change that lets one more block onto each SM, or a better block size.
struct Lift {
  std::optional<int> registers_per_thread;
  std::optional<int> shared_bytes;
  std::optional<int> block_size;
  double occupancy_pct = 0;
};

std::optional<Lift> lift_of(const Kernel& kernel, const Device& device);

}  // namespace lightgap::analysis
