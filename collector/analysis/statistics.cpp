#include "collector/analysis/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace lightgap::analysis {
namespace {

double quantile_of(const std::vector<double>& sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const double beyond = position - static_cast<double>(below);
  return beyond == 0 ? sorted[below] : std::lerp(sorted[below], sorted[below + 1], beyond);
}

}  // namespace

double median_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return quantile_of(values, 0.5);
}

Spread spread_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return {values.size(), values.front(), quantile_of(values, 0.25), quantile_of(values, 0.75), values.back()};
}

Spread spread_of(const Durations& durations) {
  return {durations.count(), durations.quantile(0), durations.quantile(0.25), durations.quantile(0.75),
          durations.quantile(1)};
}

std::optional<double> upper_median_of(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

void add_to(std::optional<double>& total, std::optional<double> value) {
  if (value) total = total.value_or(0) + *value;
}

std::optional<double> percent_of(std::optional<double> part, std::optional<double> whole) {
  if (!part || !whole || *whole <= 0) return std::nullopt;
  return 100 * *part / *whole;
}

void WeightedSol::Sums::add(const Sums& other) {
  weight += other.weight;
  compute += other.compute;
  memory += other.memory;
  compute_low += other.compute_low;
  compute_high += other.compute_high;
  memory_low += other.memory_low;
  memory_high += other.memory_high;
}

std::optional<Sol> sol_of(const Figures& row) {
  if (!row.compute_pct || !row.memory_pct) return std::nullopt;
  return Sol{*row.compute_pct, *row.memory_pct, row.exact, row.intervals};
}

void add_to(Figures& total, const Figures& part) {
  total.launches += part.launches;
  add_to(total.total_ns, part.total_ns);
  add_to(total.gain_ns, part.gain_ns);
  total.recoverable_ns = total.gain_ns;
  total.warmup_ns += part.warmup_ns;
  total.judged_ns += part.judged_ns;
  total.inherited_ns += part.inherited_ns;
}

void WeightedSol::add(const Sol& sol, std::optional<double> time_ns, double launches) {
  const Intervals ends =
      sol.intervals.value_or(Intervals{{sol.compute_pct, sol.compute_pct}, {sol.memory_pct, sol.memory_pct}});
  const auto weighted = [&](double weight) {
    return Sums{weight,
                weight * sol.compute_pct,
                weight * sol.memory_pct,
                weight * ends.compute.low,
                weight * ends.compute.high,
                weight * ends.memory.low,
                weight * ends.memory.high};
  };
  by_time_.add(weighted(time_ns.value_or(0)));
  by_launches_.add(weighted(launches));
  exact_ = exact_ && sol.exact;
  estimated_ = estimated_ || sol.intervals.has_value();
}

void WeightedSol::merge(const WeightedSol& other) {
  exact_ = exact_ && other.exact_;
  estimated_ = estimated_ || other.estimated_;
  by_time_.add(other.by_time_);
  by_launches_.add(other.by_launches_);
}

std::optional<Intervals> WeightedSol::intervals() const {
  if (!estimated_ || !compute_pct()) return std::nullopt;
  return Intervals{{*mean(&Sums::compute_low), *mean(&Sums::compute_high)},
                   {*mean(&Sums::memory_low), *mean(&Sums::memory_high)}};
}

std::optional<double> WeightedSol::mean(double Sums::*figure) const {
  const Sums& sums = by_time_.weight > 0 ? by_time_ : by_launches_;
  if (sums.weight <= 0) return std::nullopt;
  // Rounded, so that kernels which all read 60 do not cross that threshold together.
  constexpr double kPrecision = 1e9;
  return std::round(sums.*figure / sums.weight * kPrecision) / kPrecision;
}

}  // namespace lightgap::analysis
