#pragma once

// Arithmetic rates against their peaks, and against the traffic that feeds them.

#include <optional>
#include <string_view>
#include <vector>

#include "collector/model/report.hpp"

namespace lightgap::analysis {

inline constexpr std::string_view kPrecisions[] = {"fp16", "fp32", "fp64", "tensor"};

// Thread instructions of one kind (ffma, dadd) in each second, with the metric that gives them.
struct InstructionRate {
  double per_second = 0;
  std::string metric;
};

std::optional<InstructionRate> instruction_rate(const Metrics& metrics, std::string_view instruction);

// Operations in each second. A fused multiply-add is two.
std::optional<double> achieved_operations(const Metrics& metrics, const Device& device,
                                          std::string_view precision);
std::optional<double> peak_operations(const Metrics& metrics, const Device& device,
                                      std::string_view precision);

// A point for each precision that the kernel used and each level whose traffic and peak are known.
std::vector<RooflinePoint> roofline_of(const Metrics& metrics, const Device& device);

}  // namespace lightgap::analysis
