#pragma once

// Looking figures up among whichever metrics happen to have been recorded.

#include <initializer_list>
#include <optional>
#include <string_view>

#include "collector/model/profile.hpp"

namespace lightgap::analysis {

using Names = std::initializer_list<std::string_view>;

std::optional<double> value_of(const Metrics& metrics, std::string_view name);

// The first of these names to be above zero. For rates, peaks and ratios, of which zero says nothing.
std::optional<double> first_positive(const Metrics& metrics, Names names);

// The sum of those that were recorded.
std::optional<double> sum_of(const Metrics& metrics, Names names);

// Those that were recorded, with their values.
Metrics subset_of(const Metrics& metrics, Names names);

// The first of two readings of one quantity to be above zero, else whichever exists.
std::optional<double> either(std::optional<double> first, std::optional<double> second);

std::optional<double> product(std::optional<double> first, std::optional<double> second);

// Unknown unless the denominator is above zero.
std::optional<double> quotient(std::optional<double> numerator, std::optional<double> denominator);

// How long the launch ran while its counters were read.
std::optional<double> counted_seconds(const Metrics& metrics);

double volume_of(const Dimensions& dimensions);

}  // namespace lightgap::analysis
