#pragma once

// The bytes that pass each level of memory, and how many could.

#include <optional>
#include <vector>

#include "collector/model/report.hpp"

namespace lightgap::analysis {

inline constexpr double kSectorBytes = 32;
inline constexpr std::string_view kL1HitRate = "l1tex__t_sector_hit_rate.pct";
inline constexpr std::string_view kL2HitRate = "lts__t_sector_hit_rate.pct";

struct Traffic {
  const char* level;
  std::optional<double> bytes;
  std::optional<double> bytes_per_second;
  std::optional<double> peak_bytes_per_second;
};

Traffic l1_traffic(const Metrics& metrics);
Traffic l2_traffic(const Metrics& metrics);
Traffic dram_traffic(const Metrics& metrics, const Device& device);

std::optional<double> sm_clock(const Metrics& metrics);

// The levels of which anything is known, L1 first. Needs the row's metrics and breakdown.
std::vector<MemoryLevel> memory_levels_of(const KernelReport& row, const Device& device);

}  // namespace lightgap::analysis
