// The part of the meter that decides how long the counters stay held, between the launches that it measures.

#include <algorithm>

#include "agent/cupti/activity.hpp"
#include "agent/measure/meter.hpp"

namespace lightgap::agent {
namespace {

constexpr std::uint64_t kWaitToMakeWayNs = 25 * kMillisecond;
constexpr std::uint64_t kGlanceNs = kMillisecond / 2;
constexpr std::uint32_t kMostLooksAtTimes = 3;
// Where holding the counters costs launches their times: how many may pass, and how many of each kernel's
// first launches must not.
constexpr std::uint32_t kMostPassedUntimed = 16;
constexpr std::uint64_t kLaunchesOfYoungKernel = 10;

// A burst waits for further kernels in proportion to what its Start cost, and longer if there is no budget
// for another.
constexpr double kShortestHoldNs = 20.0 * kMillisecond;
constexpr double kLongestHoldNs = 5000.0 * kMillisecond;
constexpr double kHoldInStarts = 8;
constexpr double kLastHoldInStarts = 100;
constexpr std::uint64_t kTuningLullNs = 200 * kMillisecond;
constexpr std::uint64_t kPlanningSliceNs = 15 * kMillisecond;

}  // namespace

void Meter::make_way(ThreadState& thread, Passing what, driver::Stream stream,
                     const Kernel* kernel) noexcept {
  const Lane lane = lane_of(thread, stream);
  // A transfer does not name its stream here.
  const bool has_lane = what != Passing::transfer && what != Passing::capture;
  if (passes_are_free_ && what <= Passing::kernel && !slow_path::any(slow_path::kClosed) &&
      (!has_lane || runner_.may_pass(lane)))
    return runner_.note_work();

  const InsideAgent inside(thread);
  MeasuringLock exclusive = lock_for_launch(thread);
  try {
    if (what == Passing::timed) last_timed_ns_ = steady_ns();
    if (what == Passing::kernel && times_ == Times::unknown) find_out_about_times(exclusive);
    const bool is_drained = has_host_just_waited();
    if (runner_.holds_counters() && must_release_before(what, kernel)) {
      // After one release that timed out, `review` keeps trying, and launches go on.
      if (!release_counters(exclusive, steady_ns() + kWaitToMakeWayNs))
        passed_since_use_ = kMostPassedUntimed;
    } else if (releasing_.timeouts > 0 && is_drained && what != Passing::timed &&
               release_counters(exclusive, steady_ns() + kGlanceNs)) {
      releasing_ = {};
    }
    if (has_lane && runner_.holds_counters()) {
      const bool may_pause = what != Passing::timed && budget().left_ns(steady_ns()) > 0;
      runner_.clear_lane(exclusive, lane, steady_ns() + (may_pause ? kWaitToMakeWayNs : 0));
    }
  } catch (const std::exception& error) {
    recover(exclusive, error);
  }
  runner_.note_work();
  passed_since_use_ = std::min(passed_since_use_, kMostPassedUntimed) + 1;
  update_passes();
  if (steady_ns() - began_ns_ >= kMillisecond / 10) add_pause(began_ns_, planning_ns_);
}

void Meter::update_passes() {
  passes_are_free_ = times_ == Times::kept && runner_.open_batch() != nullptr &&
                     !runner_.displaces_tracing() && releasing_.timeouts == 0;
}

void Meter::find_out_about_times(MeasuringLock& exclusive) {
  const Batch* burst = runner_.open_batch();
  if (burst == nullptr || runner_.displaces_tracing() || looks_at_times_ == kMostLooksAtTimes) return;
  ++looks_at_times_;
  if (!runner_.wait_for_work(exclusive, burst->first().setup.context, steady_ns() + kWaitToMakeWayNs)) return;
  activity::flush(false);
  const auto latest = journal_.totals.latest_measured.load();
  const bool is_of_this_burst = std::ranges::any_of(burst->requests, [&](const Request& request) {
    return request.correlation == latest.correlation && request.correlation != 0;
  });
  if (is_of_this_burst) times_ = latest.has_times != 0 ? Times::kept : Times::lost;
}

bool Meter::must_release_before(Passing what, const Kernel* kernel) {
  if (what == Passing::capture) return true;
  if (passed_since_use_ > kMostPassedUntimed) return false;
  if (runner_.open_batch() == nullptr || runner_.displaces_tracing()) return true;
  const bool is_cheap = budget().is_plentiful(steady_ns());
  if (what == Passing::hazard && is_cheap) return true;
  if (times_ == Times::kept || (times_ == Times::unknown && !is_cheap)) return false;
  return times_ == Times::lost || passed_since_use_ == kMostPassedUntimed ||
         (kernel != nullptr && kernel->launches < kLaunchesOfYoungKernel);
}

bool Meter::has_held_long_enough(std::uint64_t now_ns) {
  if (!runner_.holds_counters() || now_ns - last_timed_ns_ < kTuningLullNs) return false;
  if (runner_.is_full() || runner_.is_wanted_elsewhere() || !is_on()) return true;
  if (passed_since_use_ > 0 && (times_ == Times::lost || runner_.displaces_tracing())) return true;
  const Batch* burst = runner_.open_batch();
  const auto idle_ns = static_cast<double>(now_ns - runner_.last_used_ns());
  if (burst == nullptr) return idle_ns > kShortestHoldNs;
  const bool has_successor = budget().affords(1, now_ns);
  const double hold_ns = (has_successor ? kHoldInStarts : kLastHoldInStarts) * budget().start_ns();
  return idle_ns > std::clamp(hold_ns, kShortestHoldNs, kLongestHoldNs) ||
         (has_successor && static_cast<double>(now_ns - burst->started_ns) > kLongestHoldNs);
}

void Meter::try_to_release(MeasuringLock& exclusive) {
  if (reviews_ < releasing_.retry_at_launch || slow_path::any(slow_path::kCapturing)) return;
  const std::uint64_t began_ns = steady_ns();
  // The Start is wasted unless the burst stops, so a first wait is granted even beyond the budget.
  const std::uint64_t wait_ns = std::max(budget().longest_wait(releasing_, began_ns),
                                         releasing_.timeouts == 0 ? kWaitToMakeWayNs : kGlanceNs);
  const bool is_released = runner_.stop_and_release(exclusive, began_ns + wait_ns);
  exclusive.open_fence();
  const auto pause_ns = static_cast<double>(add_pause(began_ns));
  if (is_released) {
    releasing_ = {};
  } else {
    budget().waited_in_vain(releasing_, reviews_, pause_ns, steady_ns());
    constexpr std::uint64_t kMostReviewsSkipped = 40;
    releasing_.retry_at_launch = std::min(releasing_.retry_at_launch, reviews_ + kMostReviewsSkipped);
  }
  update_passes();
}

bool Meter::review(ThreadState& thread, bool aging) {
  const bool has_more_to_plan = plan_in_background(thread);
  std::deque<Batch> stopped;
  if (MeasuringLock exclusive(thread, kMillisecond); exclusive) {
    ++reviews_;
    try {
      if (journal_.totals.without_timestamps > 0 && times_ == Times::unknown) times_ = Times::lost;
      if (has_held_long_enough(steady_ns())) try_to_release(exclusive);
      if (refund_is_due_.exchange(false)) picker_.refund_tuning();
      if (aging && is_on()) picker_.review();
    } catch (const std::exception& error) {
      recover(exclusive, error);
    }
    if (const auto price_ns = runner_.take_price()) budget().learn_price(*price_ns);
    stopped = runner_.take_stopped();
  }
  for (const Batch& batch : stopped) {
    // Evaluating hundreds of ranges takes a while, and launches go on meanwhile.
    auto results = evaluate(batch);
    const MeasuringLock exclusive(thread);
    record_results(batch, std::move(results));
  }
  return has_more_to_plan;
}

void Meter::plan_ahead(ThreadState& thread, std::span<const std::uint32_t> devices) {
  const MeasuringLock exclusive(thread, kReplayLockWaitNs);
  if (!exclusive) return;
  is_planned_ahead_ = true;
  try {
    for (const std::uint32_t device : devices) {
      if (is_on()) planner_.plan_for(device, driver::PrimaryContext(device).get());
    }
    check_replay_is_safe(nullptr);
    if (modes_.current() == Mode::live) planner_.plan_groups_until(DevicePlan::kNoDeadline);
  } catch (const std::exception& error) {
    resting_until_ns_ = steady_ns() + modes_.failed(error);
    activity::restore();
  }
}

void Meter::hold_launches_for(ThreadState& thread, const std::function<void()>& preparation) {
  MeasuringLock exclusive(thread, kWaitToMakeWayNs);
  if (exclusive) exclusive.close_fence(parts_.recorder, steady_ns() + kGlanceNs);
  preparation();
  uncounted_hold_ended_ns_ = steady_ns();
}

bool Meter::plan_in_background(ThreadState& thread) {
  if (!is_on()) return false;
  if (!is_planned_ahead_ && !parts_.host.contexts().empty()) {
    // With the fence closed, because a denial can switch tracing off until it is restored.
    MeasuringLock exclusive(thread, kMillisecond);
    if (!exclusive || !exclusive.close_fence(parts_.recorder, steady_ns() + kGlanceNs) ||
        slow_path::any(slow_path::kCapturing))
      return false;
    is_planned_ahead_ = true;
    try {
      // None of them can end now, because that takes the MeasuringLock.
      for (const driver::Context context : parts_.host.contexts())
        planner_.plan_for(driver::device_of(context), context);
    } catch (const std::exception&) {
      // The first launch meets the same failure, and reports it.
      activity::restore();
    }
    uncounted_hold_ended_ns_ = steady_ns();
  }
  if (!is_on() || (modes_.current() != Mode::live && !needs_groups_)) return false;
  try {
    return !planner_.plan_groups_until(steady_ns() + kPlanningSliceNs);
  } catch (const std::exception&) {
    // The groups so far still serve.
    return false;
  }
}

void Meter::context_ends(driver::Context context, MeasuringLock& exclusive) {
  if (runner_.holds_counters_of(context) && !release_counters(exclusive, steady_ns() + kReplayLockWaitNs))
    runner_.abandon();
}

}  // namespace lightgap::agent
