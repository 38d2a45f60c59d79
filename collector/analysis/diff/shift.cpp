#include "collector/analysis/diff/shift.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace lightgap::diffing {
namespace {

using Values = std::vector<double>;

// Steps next to each other are alike, so the error comes from the means of this many runs of them.
constexpr std::size_t kBatches = 20;
// One or two steps say little of their own spread. It is then taken to be about this.
constexpr double kAssumedSpread = 0.02;
constexpr double kTrimmedShare = 0.2;
constexpr std::size_t kFewestToCompareShapes = 8;
constexpr double kCloserThanUnrelated = 16;  // In variance, for deciles to be of the same inputs.

struct Centre {
  double value = 0;
  double variance = 0;  // Of its logarithm.
  double freedom = 0;
};

struct Estimate {
  double before = 0;
  double after = 0;
  double variance = 0;  // Of log(after / before).
  double freedom = 0;
};

double mean_of(Values::const_iterator begin, Values::const_iterator end) {
  return std::accumulate(begin, end, 0.0) / static_cast<double>(end - begin);
}

double mean_of(const Values& values) { return mean_of(values.begin(), values.end()); }

// The mean, and its variance in units of `unit` squared.
Centre batched_mean(const Values& values, double unit) {
  const auto size = std::ssize(values);
  const auto batches = std::min<std::ptrdiff_t>(size, kBatches);
  const double mean = mean_of(values);
  double squares = 0;
  for (std::ptrdiff_t batch = 0; batch < batches; ++batch) {
    const double own =
        mean_of(values.begin() + batch * size / batches, values.begin() + (batch + 1) * size / batches);
    squares += std::pow((own - mean) / unit, 2);
  }
  const double assumed = std::max(0.0, 4.0 - static_cast<double>(batches));
  const double freedom = static_cast<double>(batches - 1) + assumed;
  return {mean,
          (squares + assumed * kAssumedSpread * kAssumedSpread) / freedom / static_cast<double>(batches),
          freedom};
}

Values logarithms_of(Values values) {
  for (double& value : values) value = std::log(std::max(value, 1.0));
  return values;
}

Centre plain_mean(const Values& values) { return batched_mean(values, mean_of(values)); }

// Yuen's: the mean of the middle values, with the error of the winsorised ones. Spikes do not blur it.
Centre trimmed_mean(const Values& values) {
  Values logs = logarithms_of(values);
  Values sorted = logs;
  std::sort(sorted.begin(), sorted.end());
  const auto trimmed = static_cast<std::ptrdiff_t>(kTrimmedShare * static_cast<double>(sorted.size()));
  for (double& value : logs) value = std::clamp(value, sorted.begin()[trimmed], sorted.rbegin()[trimmed]);
  Centre centre = batched_mean(logs, 1 - 2 * static_cast<double>(trimmed) / static_cast<double>(logs.size()));
  centre.value = std::exp(mean_of(sorted.begin() + trimmed, sorted.end() - trimmed));
  centre.freedom =
      std::min(centre.freedom, std::max(3.0, static_cast<double>(std::ssize(logs) - 2 * trimmed - 1)));
  return centre;
}

// Welch's degrees of freedom.
Estimate estimate_from(const Centre& before, const Centre& after) {
  const double variance = before.variance + after.variance;
  const double weights =
      std::pow(before.variance, 2) / before.freedom + std::pow(after.variance, 2) / after.freedom;
  return {before.value, after.value, variance, weights > 0 ? variance * variance / weights : before.freedom};
}

// For runs with the same inputs in the same order: each step against its namesake.
std::optional<Estimate> step_by_step(const StepValues& before, const StepValues& after) {
  std::map<std::uint64_t, double> earlier;
  for (std::size_t at = 0; at < before.values.size(); ++at) earlier[before.numbers[at]] = before.values[at];
  Values old_values;
  Values new_values;
  for (std::size_t at = 0; at < after.values.size(); ++at) {
    if (!earlier.contains(after.numbers[at])) continue;
    old_values.push_back(earlier[after.numbers[at]]);
    new_values.push_back(after.values[at]);
  }
  if (old_values.size() < 4 || 2 * old_values.size() < std::min(before.values.size(), after.values.size()))
    return std::nullopt;
  Estimate estimate{mean_of(old_values), mean_of(new_values)};
  if (estimate.before <= 0 || estimate.after <= 0) return std::nullopt;
  for (std::size_t at = 0; at < new_values.size(); ++at)
    new_values[at] = new_values[at] / estimate.after - old_values[at] / estimate.before;
  const Centre difference = batched_mean(new_values, 1);
  return Estimate{estimate.before, estimate.after, difference.variance, difference.freedom};
}

// For runs with the same inputs in any order: decile against decile.
std::optional<Estimate> decile_by_decile(const Values& before, const Values& after) {
  if (std::min(before.size(), after.size()) < kFewestToCompareShapes) return std::nullopt;
  const auto deciles_of = [](const Values& values) {
    Values sorted = logarithms_of(values);
    std::sort(sorted.begin(), sorted.end());
    Values deciles;
    for (std::size_t half = 1; half < 20; half += 2) deciles.push_back(sorted[half * sorted.size() / 20]);
    return deciles;
  };
  const Values old_deciles = deciles_of(before);
  Values differences = deciles_of(after);
  const double after_centre = mean_of(differences);
  std::transform(differences.begin(), differences.end(), old_deciles.begin(), differences.begin(),
                 std::minus());
  const Centre difference = batched_mean(differences, 1);
  // Deciles err together, so averaging them gains nothing.
  return Estimate{std::exp(mean_of(old_deciles)), std::exp(after_centre),
                  difference.variance * static_cast<double>(differences.size()), difference.freedom};
}

// Tukey's quick test, for runs with other inputs from one source: the higher run holds all of the longest
// values, and the lower run all of the shortest. It sees what a wide or lumpy spread hides from the means.
std::optional<Shift> by_the_extremes(Values before, Values after, double least_change, double rate) {
  std::ranges::sort(before);
  std::ranges::sort(after);
  if (before.front() <= 0) return std::nullopt;
  const auto longest = after.end() - std::ranges::upper_bound(after, before.back() * (1 + least_change));
  const auto shortest = std::ranges::lower_bound(before, after.front()) - before.begin();
  if (longest == 0 || shortest == 0) return std::nullopt;
  // Of drawing them in that order, with the same number split between the ends in any way.
  auto chance = static_cast<double>(longest + shortest - 1);
  auto left = static_cast<double>(before.size() + after.size());
  for (std::ptrdiff_t at = 0; at < longest; ++at)
    chance *= static_cast<double>(std::ssize(after) - at) / left--;
  for (std::ptrdiff_t at = 0; at < shortest; ++at)
    chance *= static_cast<double>(std::ssize(before) - at) / left--;
  if (chance > rate) return std::nullopt;
  // From the middle of those at each end, so that one pause does not count.
  const double factor =
      std::sqrt(after.front() / before.begin()[shortest / 2] * after.rbegin()[longest / 2] / before.back());
  return Shift{mean_of(before), mean_of(before) * factor, std::log1p(least_change)};
}

double spread_variance(const Values& values) {
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += std::pow(value / mean - 1, 2);
  return squares / std::pow(static_cast<double>(values.size()), 2);
}

// Student's t that chance exceeds this often, by the Cornish-Fisher expansion about the normal's.
double critical_value(double rate, double freedom) {
  double low = 0;
  double high = 10;
  while (high - low > 1e-4)
    (std::erfc((low + high) / 2 / std::sqrt(2.0)) / 2 > rate ? low : high) = (low + high) / 2;
  const double z = high;
  return z + (std::pow(z, 3) + z) / (4 * freedom) +
         (5 * std::pow(z, 5) + 16 * std::pow(z, 3) + 3 * z) / (96 * freedom * freedom);
}

}  // namespace

double sure_factor(const Durations& before, const Durations& after, std::size_t steps) {
  if (std::min<std::uint64_t>({before.count(), after.count(), steps}) < kFewestToCompareShapes) return 1;
  const auto deciles_of = [](const Durations& durations) {
    Values deciles;
    for (int half = 1; half < 20; half += 2) deciles.push_back(durations.quantile(half / 20.0));
    return deciles;
  };
  const Values old_deciles = deciles_of(before);
  const Values new_deciles = deciles_of(after);
  if (old_deciles.front() <= 0 || new_deciles.front() <= 0) return 1;
  const Estimate sorted = *decile_by_decile(old_deciles, new_deciles);
  const double unrelated =
      (spread_variance(old_deciles) + spread_variance(new_deciles)) * 10 / static_cast<double>(steps);
  const double variance = sorted.variance < unrelated / kCloserThanUnrelated
                              ? sorted.variance
                              : std::max(unrelated, sorted.variance);
  const Shift shift{sorted.before, sorted.after,
                    critical_value(kFalseAlarmRate, sorted.freedom) * std::sqrt(variance)};
  return shift.is_slower() || shift.is_faster() ? shift.after / shift.before : 1;
}

std::optional<Shift> shift_between(const StepValues& before, const StepValues& after,
                                   const ShiftOptions& options) {
  if (mean_of(before.values) <= 0 || mean_of(after.values) <= 0) return std::nullopt;
  const double rate = options.false_alarm_rate;
  const auto shift_of = [&](const Estimate& estimate) {
    return Shift{estimate.before, estimate.after,
                 std::hypot(critical_value(rate, estimate.freedom) * std::sqrt(estimate.variance),
                            critical_value(rate, 1e6) * options.drift)};
  };
  std::vector<Shift> shifts = {
      shift_of(estimate_from(plain_mean(before.values), plain_mean(after.values))),
      shift_of(estimate_from(trimmed_mean(before.values), trimmed_mean(after.values)))};
  // These two count only where the runs agree far better than unrelated steps would.
  const double unrelated = spread_variance(before.values) + spread_variance(after.values);
  if (const auto paired = step_by_step(before, after); paired && paired->variance < unrelated / 9)
    shifts.push_back(shift_of(*paired));
  if (const auto sorted = decile_by_decile(before.values, after.values);
      sorted && sorted->variance < unrelated / kCloserThanUnrelated)
    shifts.push_back(shift_of(*sorted));
  const double least_change =
      std::max(options.threshold_pct / 100, critical_value(rate, 1e6) * options.drift);
  const auto is_blind = [&](const Shift& shift) {
    return !shift.is_slower() && shift.margin > 2 * least_change;
  };
  if (std::ranges::all_of(shifts, is_blind)) {
    if (const auto ends = by_the_extremes(before.values, after.values, least_change, rate))
      shifts.push_back(*ends);
  }

  // A job's time is the sum of its steps, so a mean that really fell settles it.
  if (shifts.front().is_faster()) return shifts.front();
  // The sharpest look judges. Another is a second chance to fail, unless it sees something else, such as a
  // few steps that became much longer.
  std::ranges::stable_sort(shifts, {}, &Shift::margin);
  const Shift& sharpest = shifts.front();
  if (sharpest.exceeds(options.threshold_pct)) return sharpest;
  const auto sees_more = [&](const Shift& shift) {
    return shift.exceeds(options.threshold_pct) && shift.sees_more_than(sharpest);
  };
  const auto other = std::ranges::find_if(shifts, sees_more);
  return other != shifts.end() ? *other : sharpest;
}

}  // namespace lightgap::diffing
