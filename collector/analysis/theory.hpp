#pragma once

// --expect: the work that a kernel should do, against the time and traffic that it took.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collector/model/report.hpp"

namespace lightgap::analysis {

struct Expectation {
  std::string pattern;
  std::optional<double> flops;
  std::optional<double> bytes;
  std::string precision;  // Empty: the one that the kernel is seen to use.
};

// Reads "PATTERN:flops=N,bytes=N". Throws Error.
Expectation parse_expectation(const std::string& text);

// For each kernel, the first expectation that names it, or null. Notes those that name none.
std::vector<const Expectation*> assign_expectations(std::span<const Expectation> expectations,
                                                    std::span<const Kernel> kernels,
                                                    std::vector<Note>& notes);

// Needs the row's duration, metrics and breakdown.
Theory theory_of(const Expectation& expectation, const KernelReport& row, const Device& device);

}  // namespace lightgap::analysis
