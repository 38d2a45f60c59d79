#pragma once

#include <span>
#include <vector>

#include "collector/model/report.hpp"

namespace lightgap::analysis {

// What the evidence does not cover. `kernel_rows` has a row for each of Profile::kernels.
std::vector<Note> coverage_notes(const Profile& profile, std::span<const KernelReport> kernel_rows);

}  // namespace lightgap::analysis
