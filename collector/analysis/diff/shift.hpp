#pragma once

// Whether the steps of one run take longer than those of another, beyond chance. docs/diff.md has the method.

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "collector/model/durations.hpp"

namespace lightgap::diffing {

// For a whole diff, whose rows share it.
inline constexpr double kFalseAlarmRate = 0.003;

// One figure for each step, in order.
struct StepValues {
  std::vector<double> values;  // At least one.
  std::vector<std::uint64_t> numbers;
};

struct Shift {
  double before = 0;  // The centres that are compared.
  double after = 0;
  double margin = 0;  // What the growth must exceed, either way, to be real.

  double change_pct() const { return 100 * (after / before - 1); }
  double growth() const { return std::log(after / before); }
  bool is_slower() const { return growth() > margin; }
  bool is_faster() const { return growth() < -margin; }
  // Than a sharper look at the same runs does.
  bool sees_more_than(const Shift& other) const { return growth() - other.growth() > margin / 2; }
  bool exceeds(double threshold_pct) const { return is_slower() && change_pct() > threshold_pct; }
};

struct ShiftOptions {
  double drift = 0;  // How much two equal runs differ for reasons that neither shows, as a share.
  double false_alarm_rate = kFalseAlarmRate;
  double threshold_pct = 0;
};

// By what factor one kernel's launches grew, if that is beyond chance, and otherwise 1. Each run's launches
// count as no more than `steps` separate pieces of evidence.
double sure_factor(const Durations& before, const Durations& after, std::size_t steps);

// Null if either run took no time.
std::optional<Shift> shift_between(const StepValues& before, const StepValues& after,
                                   const ShiftOptions& options);

}  // namespace lightgap::diffing
