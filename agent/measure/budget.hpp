#pragma once

// How long measuring may still hold the program up: an allowance, plus a share of wall time, less the
// pauses so far. Times are on any one steady clock.

#include <algorithm>
#include <cstdint>

#include "agent/support/clock.hpp"

namespace lightgap::agent {

class Budget {
 public:
  // What an idle hour earns is not spent in one go.
  static constexpr double kMostSavedNs = 500.0 * kMillisecond;

  Budget(double percent, double allowance_ns, std::uint64_t now_ns)
      : rate_(percent / 100),
        capacity_ns_(std::max(allowance_ns, kMostSavedNs)),
        left_ns_(allowance_ns),
        at_ns_(now_ns) {}

  // Negative after a pause that was longer than expected.
  double left_ns(std::uint64_t now_ns) const {
    return std::min(capacity_ns_, left_ns_ + rate_ * static_cast<double>(now_ns - at_ns_));
  }

  void spend(double pause_ns, std::uint64_t now_ns) {
    left_ns_ = left_ns(now_ns) - pause_ns;
    at_ns_ = now_ns;
  }

  // When this much will be left, or as much as can be saved. Now, if it already is.
  std::uint64_t time_to_afford(double wanted_ns, std::uint64_t now_ns) const {
    constexpr double kNeverNs = 1e18;
    const double lacking_ns = std::min(wanted_ns, capacity_ns_) - left_ns(now_ns);
    return lacking_ns <= 0 ? now_ns
                           : now_ns + static_cast<std::uint64_t>(std::min(lacking_ns / rate_, kNeverNs)) + 1;
  }

 private:
  double rate_;
  double capacity_ns_;
  double left_ns_;
  std::uint64_t at_ns_;
};

}  // namespace lightgap::agent
