#pragma once

// Time shared out over NVTX ranges and over ranks. `kernel_rows` has a row for each of Profile::kernels.

#include <span>
#include <vector>

#include "collector/model/report.hpp"

namespace lightgap::analysis {

// In tree order, with the launches outside any range last. Empty where no launch was inside a range.
// RangeReport::kernel_launches holds indices into Profile::kernels until refer_to_rows is called.
std::vector<RangeReport> ranges_of(const Profile& profile, std::span<const KernelReport> kernel_rows,
                                   std::optional<double> total_ns);

// Turns those indices into indices of Report::kernels, dropping the kernels that have no row of their own.
void refer_to_rows(Report& report);

std::vector<RankReport> ranks_of(const Profile& profile, std::span<const KernelReport> kernel_rows);

}  // namespace lightgap::analysis
