#include "agent/measure/meter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/cupti/activity.hpp"
#include "agent/cupti/locate.hpp"
#include "agent/measure/replay_hazards.hpp"
#include "schema/error.hpp"

namespace lightgap::agent {
namespace {

constexpr std::uint64_t kReleaseWaitNs = 25 * kMillisecond;
// An idle GPU still takes a moment to answer.
constexpr std::uint64_t kShortestWaitNs = kMillisecond / 5;
constexpr std::uint64_t kTrialWaitNs = 250 * kMillisecond;
constexpr std::uint64_t kLeastNotableNs = kMillisecond / 10;

// What bounds the replays of mode auto, unless the user names a budget or a count.
constexpr double kAutoBudgetPct = 5;
constexpr double kAutoAllowanceNs = 4000.0 * kMillisecond;

PauseBudget budget_for_live(const Options& options) {
  return {options.budget_pct, static_cast<double>(options.allowance_ms) * kMillisecond, steady_ns()};
}

PauseBudget budget_for_replay(const Options& options, const OptionList& given) {
  const auto names_budget = [](const auto& option) {
    return option.first == "budget" || option.first == "allowance";
  };
  const bool is_automatic = options.mode == Mode::automatic;
  if (is_automatic && std::ranges::any_of(given, names_budget)) return budget_for_live(options);
  if (is_automatic && !options.per_kernel && !options.launch_count)
    return {kAutoBudgetPct, kAutoAllowanceNs, steady_ns()};
  constexpr double kUnboundedNs = 1e18;
  return {100, kUnboundedNs, steady_ns()};
}

}  // namespace

Meter::Meter(const Parts& parts, bool attached)
    : parts_(parts),
      journal_(parts.recording.journal),
      modes_(parts.options.mode, journal_),
      planner_(parts.options, parts.recording, modes_),
      live_budget_(budget_for_live(parts.options)),
      replay_budget_(budget_for_replay(parts.options, parts.recording.process.options)),
      runner_(parts.recorder, parts.recording, parts.layouts),
      picker_({parts.options, parts.recording, parts.resolver, parts.layouts, modes_, planner_, runner_}) {
  if (!load_cupti().has_range_profiler && is_on()) {
    modes_.give_up(
        "cupti-too-old",
        fmt::format("{} has no Range Profiler, so kernels have times but no Speed of Light. Use CUPTI 12.6 "
                    "Update 2 or later: upgrade PyTorch or CUDA, or name one with --cupti.",
                    load_cupti().path));
  }
  if (attached) modes_.avoid_replay("it attached to a running process");
  if (const auto ranks = parts.recording.process.world_size; ranks > 1) {
    hazards_seen_ = true;
    modes_.avoid_replay(fmt::format("the job has {} ranks, which may communicate", ranks));
  }
}

void Meter::note_hazard(const Kernel& kernel) {
  if (!hazards_seen_.load(std::memory_order_relaxed)) hazards_seen_ = true;
  if (!kernel.symbol->communicates || communicates_.load(std::memory_order_relaxed)) return;
  communicates_ = true;
  runner_.note_communication();
}

void Meter::check_replay_is_safe(driver::Context context) {
  if (!modes_.may_leave_replay()) return;
  if (communicates_ || parts_.layouts.any_communicates())
    return modes_.avoid_replay("the program launches communication kernels");
  if (const std::string_view writer = other_writer(parts_.host); !writer.empty())
    return modes_.avoid_replay(writer);
  if (const std::string lack = context != nullptr ? lack_of_room(context) : ""; !lack.empty())
    modes_.avoid_replay(lack);
}

MeasuringLock Meter::lock_for_launch(ThreadState& thread) {
  const std::uint64_t asked_ns = steady_ns();
  MeasuringLock exclusive(thread);
  // Any other holder of the lock has counted the pause itself.
  began_ns_ = uncounted_hold_ended_ns_ > asked_ns ? asked_ns : steady_ns();
  planning_ns_ = steady_ns() - began_ns_;
  return exclusive;
}

bool Meter::begin(ThreadState& thread, const Launch& launch, Site& site) noexcept {
  if (!is_awake() || slow_path::any(slow_path::kCapturing | slow_path::kSettling)) return false;
  const InsideAgent inside(thread);
  MeasuringLock exclusive = lock_for_launch(thread);
  try {
    if (refund_is_due_.exchange(false)) picker_.refund_tuning();
    check_replay_is_safe(launch.context);
    const bool may_measure = is_on() && journal_.has_room_for_measurements();
    if (may_measure && picker_.lacks_timings_for(site)) activity::flush(false);
    const std::uint64_t planned_ns = PlanningLock::spent_ns();
    const bool may_wait = modes_.may_leave_replay() && may_have_company(parts_.host, launch);
    const auto request = may_measure ? picker_.pick(launch, site, budget(), may_wait) : std::nullopt;
    planning_ns_ += PlanningLock::spent_ns() - planned_ns;
    if (request && driver::capture_status(launch.stream) == driver::Capture::none &&
        add(exclusive, *request, lane_of(thread, launch.stream))) {
      // The launch call of a burst takes as long as it would have anyway.
      if (!request->method->blocks()) runner_.latest().pause_ns = add_pause(began_ns_, planning_ns_);
      exclusive_.emplace(std::move(exclusive));
      return true;
    }
    if (budget().left_ns(steady_ns()) < 0) picker_.note_budget_spent();
    if (!runner_.holds_counters() && modes_.current() == Mode::live)
      resting_until_ns_ = std::max<std::uint64_t>(resting_until_ns_, budget().time_in_credit(steady_ns()));
  } catch (const std::exception& error) {
    recover(exclusive, error);
  }
  if (steady_ns() - began_ns_ >= kLeastNotableNs) add_pause(began_ns_, planning_ns_);
  return false;
}

bool Meter::has_host_just_waited() {
  const std::uint64_t synchronisations = parts_.host.synchronisations;
  return std::exchange(synchronisations_seen_, synchronisations) != synchronisations;
}

bool Meter::add(MeasuringLock& exclusive, const Request& request, Lane lane) {
  Workload& workload = *request.workload;
  // Just after the host has waited for the GPU, a try is cheap however often others have timed out.
  const bool is_drained = has_host_just_waited();
  if (workload.launches() < workload.backoff.retry_at_launch && !is_drained) return false;
  const std::uint64_t now = steady_ns();
  const bool is_patient = request.setup.replay || request.is_on_trial;
  const std::uint64_t wait_ns = is_patient ? budget().longest_wait_for_replay(workload.backoff, hazards_seen_)
                                           : budget().longest_wait(workload.backoff, now);
  const std::uint64_t deadline_ns = now + std::max(wait_ns, kShortestWaitNs);
  const auto outcome =
      runner_.add(exclusive, request, lane, deadline_ns,
                  is_patient && !found_counters_taken_ ? now + kReplayLockWaitNs : deadline_ns);
  found_counters_taken_ = outcome == BatchRunner::Outcome::counters_taken;
  if (outcome == BatchRunner::Outcome::added) {
    budget().learn_least_price(runner_.starting_ns());
    runner_.latest().at_ns = activity::now_ns() - (steady_ns() - began_ns_);
    return true;
  }
  if (outcome == BatchRunner::Outcome::counters_taken) {
    journal_.note(
        "counters-shared",
        "Some launches were not measured, because another process had its turn at the GPU's counters.");
  } else {
    hazards_seen_ = true;
    journal_.note(
        "measurement-skipped",
        "Some launches were not measured, because earlier work, such as a collective that waits for "
        "a peer, did not finish in time.");
  }
  budget().waited_in_vain(workload.backoff, workload.launches(), static_cast<double>(steady_ns() - now),
                          steady_ns());
  return false;
}

void Meter::end(ThreadState& thread, bool launched) noexcept {
  const InsideAgent inside(thread);
  MeasuringLock exclusive = std::move(*exclusive_);
  exclusive_.reset();
  Request& request = runner_.latest();
  const bool blocks = request.method->blocks();
  const std::uint64_t began_ns = blocks ? began_ns_ : steady_ns();
  try {
    request.is_spoilt = !launched;
    picker_.count(request);
    runner_.close_range();
    if (launched && picker_.has_reached_count(*request.site->kernel)) count_reached_ = true;
    if (request.is_on_trial && launched) {
      const bool has_finished =
          runner_.wait_for_work(exclusive, request.setup.context, steady_ns() + kTrialWaitNs);
      request.workload->family->trust =
          has_finished ? Family::Trust::finishes_unaided : Family::Trust::may_wait;
      if (!has_finished) hazards_seen_ = true;
    }
    if (blocks) {
      request.pause_ns = steady_ns() - began_ns;
      runner_.stop(exclusive, steady_ns() + kReplayLockWaitNs);
    } else if (runner_.open_batch()->requests.size() == 1) {
      needs_groups_ = true;
      picker_.wake_postponed();
    }
    // Otherwise the agent's own thread reads them.
    if (blocks || budget().is_ample(steady_ns())) read_results();
  } catch (const std::exception& error) {
    launched ? recover(exclusive, error)
             : static_cast<void>(release_counters(exclusive, steady_ns() + kReleaseWaitNs));
  }
  passed_since_use_ = 0;
  update_passes();
  add_pause(began_ns, blocks ? planning_ns_ : 0);
}

void Meter::recover(MeasuringLock& exclusive, const std::exception& error) noexcept {
  resting_until_ns_ = steady_ns() + modes_.failed(error);
  activity::restore();
  release_counters(exclusive, steady_ns() + kReleaseWaitNs);
}

bool Meter::release_counters(MeasuringLock& exclusive, std::uint64_t deadline_ns) noexcept {
  bool is_released = true;
  try {
    is_released = runner_.stop_and_release(exclusive, deadline_ns);
  } catch (const std::exception& error) {
    // The poll has passed, or else the context has failed, and nothing in it is waiting.
    runner_.abandon();
    resting_until_ns_ = steady_ns() + modes_.failed(error);
  }
  try {
    read_results();
  } catch (const std::bad_alloc&) {
    // The launches keep their times.
  }
  return is_released;
}

void Meter::read_results() {
  if (const auto price_ns = runner_.take_price()) budget().learn_price(*price_ns);
  for (const Batch& batch : runner_.take_stopped()) record_results(batch, evaluate(batch));
}

std::vector<std::vector<Measurement>> Meter::evaluate(const Batch& batch) const {
  try {
    if (batch.ranges.collected > 0) return batch.first().method->read(batch, journal_);
  } catch (const std::exception& error) {
    journal_.note("measurement-failed", ModeChoice::describe_failure(error));
  }
  return {};
}

void Meter::record_results(const Batch& batch, std::vector<std::vector<Measurement>> results) {
  results.resize(batch.requests.size());
  for (std::size_t at = 0; at < results.size(); ++at) {
    const Request& request = batch.requests[at];
    std::vector<Measurement>& measurements = results[at];
    // A metric that was not collected reads NaN, and the call succeeds.
    std::erase_if(measurements, [&](const Measurement& one) {
      return request.is_spoilt || !(one.value_of(kDuration) >= 0);
    });
    picker_.learn(request, measurements);
    if (measurements.empty()) {
      if (!batch.may_be_retried) picker_.note_empty_result(request, batch.ranges.collected > 0);
      continue;
    }
    modes_.succeeded();
    measurements.front().pause_ns = request.pause_ns;
    for (Measurement& measurement : measurements) {
      measurement.at_ns = request.at_ns;
      journal_.add_measurement(std::move(measurement));
    }
    if (runner_.displaces_tracing())
      journal_.note("tracing-alternated",
                    "This CUPTI cannot trace and read counters at once, so the two took turns.");
  }
  picker_.wake_postponed();
}

void Meter::charge(ThreadState& thread, std::uint64_t began_ns) {
  const std::uint64_t took_ns = steady_ns() - began_ns;
  const MeasuringLock exclusive(thread);
  add_pause(steady_ns() - took_ns);
}

std::uint64_t Meter::add_pause(std::uint64_t began_ns, std::uint64_t planning_ns) {
  const std::uint64_t now = steady_ns();
  const std::uint64_t pause_ns = now - began_ns;
  journal_.totals.pause_ns += pause_ns;
  if (pause_ns > journal_.totals.longest_pause_ns) journal_.totals.longest_pause_ns = pause_ns;
  budget().spend(static_cast<double>(pause_ns - std::min(pause_ns, planning_ns)), now);
  return pause_ns;
}

void Meter::close(ThreadState& thread) {
  closed_ = true;
  const MeasuringLock exclusive(thread, kReleaseWaitNs);
  if (!exclusive) return;
  check_replay_is_safe(nullptr);
  modes_.conclude();
}

}  // namespace lightgap::agent
