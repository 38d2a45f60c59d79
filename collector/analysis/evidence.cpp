#include "collector/analysis/evidence.hpp"

#include "collector/analysis/statistics.hpp"

namespace lightgap::analysis {

std::optional<double> value_of(const Metrics& metrics, std::string_view name) {
  const auto found = metrics.find(name);
  return found == metrics.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> first_positive(const Metrics& metrics, Names names) {
  for (const std::string_view name : names) {
    if (const auto value = value_of(metrics, name); value > 0) return value;
  }
  return std::nullopt;
}

std::optional<double> sum_of(const Metrics& metrics, Names names) {
  std::optional<double> sum;
  for (const std::string_view name : names) add_to(sum, value_of(metrics, name));
  return sum;
}

Metrics subset_of(const Metrics& metrics, Names names) {
  Metrics subset;
  for (const std::string_view name : names) {
    if (const auto value = value_of(metrics, name)) subset.emplace(name, *value);
  }
  return subset;
}

std::optional<double> either(std::optional<double> first, std::optional<double> second) {
  return first > 0 || !second ? first : second;
}

std::optional<double> product(std::optional<double> first, std::optional<double> second) {
  return first && second ? std::optional(*first * *second) : std::nullopt;
}

std::optional<double> quotient(std::optional<double> numerator, std::optional<double> denominator) {
  return numerator && denominator > 0 ? std::optional(*numerator / *denominator) : std::nullopt;
}

std::optional<double> counted_seconds(const Metrics& metrics) {
  return quotient(first_positive(metrics, {kDuration}), 1e9);
}

double volume_of(const Dimensions& dimensions) {
  return static_cast<double>(dimensions[0]) * dimensions[1] * dimensions[2];
}

}  // namespace lightgap::analysis
