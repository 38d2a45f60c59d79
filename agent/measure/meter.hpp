#pragma once

// Puts a launch into a batch, when that is wanted, safe and affordable, and ends batches in good time. It
// keeps the account of every pause that this causes.

#include <atomic>
#include <optional>

#include "agent/measure/picker.hpp"

namespace lightgap::agent {

class Meter {
 public:
  struct Parts {
    const Recorder& recorder;
    const Options& options;
    Recording& recording;
    Resolver& resolver;
    const Layouts& layouts;
    const HostState& host;
  };

  // Work that gets no range.
  enum class Passing {
    transfer,
    kernel,
    timed,   // The host times it with events, so nothing may pause it.
    hazard,  // It may wait for a peer, after which the counters cannot be released for a while.
    capture,
  };

  Meter(const Parts& parts, bool attached);

  // For these devices, so that no launch has to wait for planning.
  void plan_ahead(ThreadState& thread, std::span<const std::uint32_t> devices);
  // Launches that come meanwhile wait. That counts as a pause, but not against the budget.
  void hold_launches_for(ThreadState& thread, const std::function<void()>& preparation);

  bool is_on() const {
    const Mode mode = modes_.current();
    return !closed_.load(std::memory_order_relaxed) && (mode == Mode::replay || mode == Mode::live);
  }

  // False while it rests, for its budget or after a failure.
  bool is_awake() const {
    return is_on() && steady_ns() >= resting_until_ns_.load(std::memory_order_relaxed);
  }

  // True if the launch now has a range. The thread then keeps the MeasuringLock, and must call `end` after
  // the launch.
  bool begin(ThreadState& thread, const Launch& launch, Site& site) noexcept;
  void end(ThreadState& thread, bool launched) noexcept;

  // Call before any other work is given to the GPU. `kernel` may be null.
  void let_pass(ThreadState& thread, Passing what, driver::Stream stream, const Kernel* kernel = nullptr) {
    if (slow_path::any(slow_path::kClosed | slow_path::kCountersHeld)) make_way(thread, what, stream, kernel);
  }

  // Call for each launch of a kernel or graph that may wait for a peer.
  void note_hazard(const Kernel& kernel);
  // Call after setting Kernel::tuned.
  void note_tuning() { refund_is_due_ = true; }
  bool has_seen_hazards() const { return hazards_seen_; }
  bool has_reached_count() const { return count_reached_; }

  // Work that held a launch up on the meter's behalf.
  void charge(ThreadState& thread, std::uint64_t began_ns);

  // Housekeeping, from the agent's own thread. `aging` should be true five times a second. True if it should
  // be called again soon.
  bool review(ThreadState& thread, bool aging);
  void context_ends(driver::Context context, MeasuringLock& exclusive);
  // Also reads the last results. False if they are still held at the deadline.
  bool release_counters(MeasuringLock& exclusive, std::uint64_t deadline_ns) noexcept;
  // Nothing is measured afterwards.
  void close(ThreadState& thread);
  // The same, from any thread and inside any call.
  void give_up(ThreadState& thread) {
    closed_ = true;
    if (std::exchange(thread.measuring, false)) exclusive_.reset();
  }

 private:
  // Another thread or process may be in the middle of a replay.
  static constexpr std::uint64_t kReplayLockWaitNs = 10'000 * kMillisecond;

  // Whether launches keep their timestamps during a burst. Reports differ, so the first burst finds out.
  enum class Times { unknown, kept, lost };

  MeasuringLock lock_for_launch(ThreadState& thread);
  PauseBudget& budget() { return modes_.current() == Mode::replay ? replay_budget_ : live_budget_; }
  void check_replay_is_safe(driver::Context context);
  bool add(MeasuringLock& exclusive, const Request& request, Lane lane);
  void make_way(ThreadState& thread, Passing what, driver::Stream stream, const Kernel* kernel) noexcept;
  void find_out_about_times(MeasuringLock& exclusive);
  bool must_release_before(Passing what, const Kernel* kernel);
  bool has_held_long_enough(std::uint64_t now_ns);
  void try_to_release(MeasuringLock& exclusive);
  bool plan_in_background(ThreadState& thread);
  void read_results();
  std::vector<std::vector<Measurement>> evaluate(const Batch& batch) const;
  bool has_host_just_waited();
  void update_passes();
  void record_results(const Batch& batch, std::vector<std::vector<Measurement>> results);
  void recover(MeasuringLock& exclusive, const std::exception& error) noexcept;
  // Planning is counted, but is no part of the budget.
  std::uint64_t add_pause(std::uint64_t began_ns, std::uint64_t planning_ns = 0);

  Parts parts_;
  Journal& journal_;
  ModeChoice modes_;
  DevicePlanner planner_;
  std::atomic<bool> closed_ = false;
  std::atomic<std::uint64_t> resting_until_ns_ = 0;
  std::atomic<bool> hazards_seen_ = false;
  std::atomic<bool> communicates_ = false;
  std::atomic<bool> refund_is_due_ = false;
  std::atomic<bool> count_reached_ = false;
  std::atomic<bool> is_planned_ahead_ = false;
  std::atomic<bool> needs_groups_ = false;
  // Planning ahead, and starting to trace in an attach, hold the lock without counting a pause.
  std::atomic<std::uint64_t> uncounted_hold_ended_ns_ = 0;
  std::atomic<bool> passes_are_free_ = false;  // A burst is open, and other launches can ignore it.

  // Guarded by the MeasuringLock.
  PauseBudget live_budget_;
  PauseBudget replay_budget_;
  BatchRunner runner_;
  Picker picker_;
  bool found_counters_taken_ = false;
  Times times_ = Times::unknown;
  std::uint32_t looks_at_times_ = 0;
  std::uint32_t passed_since_use_ = 0;
  std::uint64_t last_timed_ns_ = 0;
  std::uint64_t synchronisations_seen_ = 0;
  Backoff releasing_;  // Counts in reviews.
  std::uint64_t reviews_ = 0;

  // From `begin` to `end`.
  std::optional<MeasuringLock> exclusive_;
  std::uint64_t began_ns_ = 0;
  std::uint64_t planning_ns_ = 0;
};

}  // namespace lightgap::agent
