#pragma once

// The rows of the ranking. A kernel's row is the basis; the other groupings split or join such rows.

#include <span>
#include <vector>

#include "collector/analysis/samples.hpp"
#include "collector/analysis/theory.hpp"
#include "collector/model/report.hpp"

namespace lightgap::analysis {

// Who a kernel is, with nothing measured yet.
KernelReport blank_row(const Profile& profile, std::size_t kernel);

// Fills in what follows from the samples and from the time that the row already has, if it has one.
void judge(KernelReport& row, const Profile& profile, const Samples& samples, const Expectation* expectation);

// Sets the verdict and the level from the row's two figures.
void classify_row(KernelReport& row);

KernelReport kernel_row(const Profile& profile, std::size_t kernel, const Expectation* expectation);

// One row for each function name, from the rows of its kernels.
std::vector<KernelReport> rows_by_name(const Profile& profile, std::vector<KernelReport> kernel_rows);

// One row for each measured launch, and one for each launch that was traced undisturbed.
std::vector<KernelReport> rows_by_launch(const Profile& profile,
                                         std::span<const Expectation* const> expectations);

// Most recoverable time first, then most time.
void rank(std::vector<KernelReport>& rows);

}  // namespace lightgap::analysis
