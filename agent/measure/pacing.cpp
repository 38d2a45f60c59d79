#include "agent/measure/pacing.hpp"

namespace lightgap::agent {
namespace {

constexpr std::uint64_t kFirstLiveWaitNs = 25 * kMillisecond;
constexpr std::uint64_t kFirstReplayWaitNs = 100 * kMillisecond;
constexpr std::uint64_t kLongestWaitNs = 400 * kMillisecond;
constexpr std::uint64_t kWaitWithoutPeersNs = 10'000 * kMillisecond;
constexpr std::uint32_t kMostDoublings = 12;

// Enough for a few measurements in a row, which can share one configuration.
constexpr double kPausesInBatch = 3;

std::uint64_t doubled_for_timeouts(std::uint64_t first, const Kernel& kernel) {
  return first << std::min(kernel.progress.timeouts, kMostDoublings);
}

}  // namespace

Pacing::Pacing(const Options& options, std::uint64_t now_ns)
    : allowance_ns_(static_cast<double>(options.allowance_ms) * kMillisecond),
      pauses_(options.budget_pct, allowance_ns_, now_ns),
      vain_waits_(options.budget_pct / 2, allowance_ns_ / 2, now_ns) {}

std::uint64_t Pacing::next_affordable(std::uint64_t now_ns) const {
  if (pauses_.time_to_afford(typical_pause_ns_, now_ns) == now_ns) return now_ns;
  constexpr double kLongestBatchNs = 10.0 * kMillisecond;
  const double batch_ns = std::min(kPausesInBatch * typical_pause_ns_, kLongestBatchNs);
  return pauses_.time_to_afford(std::max(typical_pause_ns_, batch_ns), now_ns);
}

bool Pacing::is_scarce(std::uint64_t now_ns) const {
  const double plenty_ns = std::max(allowance_ns_ / 2, 2 * kPausesInBatch * typical_pause_ns_);
  return pauses_.time_to_afford(plenty_ns, now_ns) != now_ns;
}

std::uint64_t Pacing::longest_wait_in_budget(const Kernel& kernel, std::uint64_t now_ns) const {
  const std::uint64_t wanted = std::min(doubled_for_timeouts(kFirstLiveWaitNs, kernel), kLongestWaitNs);
  const double affordable = std::min(pauses_.left_ns(now_ns), vain_waits_.left_ns(now_ns));
  if (affordable >= static_cast<double>(wanted)) return wanted;
  // A wait no longer than one that timed out would only keep the budget from growing.
  return kernel.progress.timeouts == 0 ? static_cast<std::uint64_t>(std::max(affordable, 0.0)) : 0;
}

std::uint64_t Pacing::longest_wait_for_replay(const Kernel& kernel, bool peers_seen) const {
  if (!peers_seen && !any_timed_out_) return kWaitWithoutPeersNs;
  return std::min(doubled_for_timeouts(kFirstReplayWaitNs, kernel), kLongestWaitNs);
}

void Pacing::measured(double pause_ns, std::uint64_t now_ns) {
  constexpr double kWeightOfLatest = 0.25;
  typical_pause_ns_ += kWeightOfLatest * (pause_ns - typical_pause_ns_);
  pauses_.spend(pause_ns, now_ns);
}

void Pacing::waited_in_vain(Kernel& kernel, double wait_ns, std::uint64_t now_ns) {
  any_timed_out_ = true;
  vain_waits_.spend(wait_ns, now_ns);
  ++kernel.progress.timeouts;
  // An odd step, so that a kernel launched in several places of a loop is tried in each.
  kernel.progress.retry_at_launch = kernel.launches + doubled_for_timeouts(1, kernel) - 1;
}

}  // namespace lightgap::agent
