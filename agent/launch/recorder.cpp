#include "agent/launch/recorder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <list>

#include "agent/host/earlier_captures.hpp"
#include "agent/support/exit_handler.hpp"
#include "schema/error.hpp"

namespace lightgap::agent {
namespace {

// After an attach, every launch asks whether its stream is capturing, and none is measured.
constexpr std::uint64_t kSettlingNs = 100 * kMillisecond;
constexpr std::uint64_t kContextEndWaitNs = 10'000 * kMillisecond;
constexpr std::uint32_t kUnusual =
    slow_path::kCapturing | slow_path::kSettling | slow_path::kEnding | slow_path::kExiting;

constexpr std::uint64_t kLastStopWaitNs = 2000 * kMillisecond;

using Passing = Meter::Passing;

std::atomic<std::uint64_t> serials = 0;

bool has_no_context_yet() {
  return driver::current_context() == nullptr &&
         std::ranges::none_of(driver::devices(), driver::has_primary_context);
}

// Two traced launches show what a graph holds. A fast loop may end before the next timed flush.
bool is_worth_a_flush(std::uint64_t launches) {
  return launches >= 2 && (launches <= 5 || std::has_single_bit(launches));
}

}  // namespace

Recorder::Recorder(Options options, std::shared_ptr<Recording> recording, Start start, HostState& host,
                   std::function<void()> on_news)
    : options_(std::move(options)),
      recording_(std::move(recording)),
      selector_(recording_->selector),
      start_(start),
      serial_(++serials),
      host_(host),
      on_news_(std::move(on_news)),
      resolver_(recording_->catalogue, host, layouts_, options_.nvtx_process_scope),
      tracer_({recording_->catalogue, resolver_, recording_->selector, layouts_, recording_->journal},
              start == Start::with_cuda, on_news_),
      meter_({*this, options_, *recording_, resolver_, layouts_, host}, start == Start::attached) {
  if (options_.mode == Mode::sample) sampler_.emplace(recording_, start != Start::attached);
  if (start == Start::with_cuda || (start == Start::in_process && has_no_context_yet()))
    host.is_known_from_start = true;
  // An attach still takes the callers that graphs were captured with, which cost it nothing.
  recording_->catalogue.call_frames.are_wanted = options_.callers.value_or(true);
  if (options_.callers.value_or(start != Start::attached)) callers_.emplace();
}

void Recorder::enter(ThreadState& thread, const Launch& launch) try {
  if ((thread.recorder_serial != serial_ || slow_path::any(kUnusual)) && !runs_in_recorder(thread, launch))
    return;
  // Taken first, so that a decision is never stored under a later state of the gate.
  const std::uint64_t key = scope_key(thread, launch.handle);
  if (!selector_.gate_open()) return pass_closed_gate(thread, launch, key);
  Site* site = &resolver_.site(thread, launch);
  Kernel& kernel = *site->kernel;
  if (kernel.is_transfer()) return pass_transfer(thread, launch, *site);

  // The detector sees unselected launches too, or a filter would hide a tuner's fills from it.
  TuningDetector::Step step = thread.tuning.on_launch(*site, *this);
  if (!options_.skip_autotuning) step = {};
  const bool in_scope = takes(thread, *site);
  const bool may_wait = kernel.may_wait.load(std::memory_order_relaxed);
  if (may_wait) pass_hazard(thread, kernel);
  const Passing passing = may_wait ? Passing::hazard : step.timed ? Passing::timed : Passing::kernel;
  if (!in_scope) {
    pass_unselected(thread, launch, *site, key);
    return meter_.let_pass(thread, passing, launch.stream, &kernel);
  }
  if (sampler_) sampler_->cover(kernel.device);
  if (step.benchmark != 0) site = &resolver_.site_in_burst(*site, step.benchmark);

  // A measured graph's nodes are counted at once, ahead of those of earlier launches.
  const bool counts_nodes = kernel.is_container() && (options_.kill || !selector_.has_opened_fully(kernel));
  const bool is_off_limits = kernel.may_wait || step.timed || counts_nodes;
  thread.measuring = !is_off_limits && kernel.wanted.load(std::memory_order_relaxed) && site->asks_meter() &&
                     meter_.begin(thread, launch, *site);
  if (!thread.measuring) meter_.let_pass(thread, passing, launch.stream, &kernel);
  thread.launching = site;
  if (thread.has_callers) callers::count_kernel();
  tracer_.expect(launch.correlation, *site, thread.measuring, thread.ranges.take_newly_opened());
  if (launch.kind == Kernel::Kind::graph) expect_nodes(thread, launch, true);
} catch (const std::exception&) {
  // Memory ran out, or the driver would not name the device. The launch counts as one past the limits.
  Site& unknown = recording_->catalogue.site_at(0);
  meter_.note_hazard(*unknown.kernel);
  meter_.let_pass(thread, Passing::hazard, launch.stream);
  if (launch.handle != nullptr && selector_.gate_open()) thread.launching = &unknown;
}

// False for a launch that is only being captured, or that comes too late.
[[gnu::noinline]] bool Recorder::runs_in_recorder(ThreadState& thread, const Launch& launch) {
  const bool is_first = std::exchange(thread.recorder_serial, serial_) != serial_;
  if (is_first) {
    thread.tuning = {};
    thread.has_callers = callers_ && callers::are_followed();
    thread.find_role();
  }
  if (thread.is_exiting && slow_path::any(slow_path::kExiting)) {
    // A static destructor is launching. The handler, run again, collects these timings too.
    slow_path::set(slow_path::kExiting, false);
    renew_exit_handler();
  }
  auto capture = driver::Capture::none;
  const bool may_capture = slow_path::any(slow_path::kCapturing | slow_path::kSettling) ||
                           (is_first && start_ != Start::with_cuda);
  if (may_capture && launch.handle != nullptr) {
    const InsideAgent inside(thread);
    capture = driver::capture_status(launch.stream);
    if (capture != driver::Capture::none) host_.capture_discovered();
    if (slow_path::any(slow_path::kSettling))
      earlier_captures().note_launch(capture != driver::Capture::none);
  }
  // A transfer does not name its stream here, so the question stays open for this thread's next launch.
  if (is_first && launch.handle == nullptr && start_ != Start::with_cuda) thread.recorder_serial = 0;
  thread.plain_serial = thread.has_callers || thread.serves_autograd ? 0 : thread.recorder_serial;
  if (capture != driver::Capture::this_stream && !slow_path::any(slow_path::kEnding)) return true;
  const bool is_captured = capture == driver::Capture::this_stream;
  if (launch.kind == Kernel::Kind::graph && !is_captured) expect_nodes(thread, launch, false);
  meter_.let_pass(thread, is_captured ? Passing::transfer : Passing::hazard, launch.stream);
  return false;
}

void Recorder::expect_nodes(ThreadState& thread, const Launch& launch, bool is_in_scope) {
  const InsideAgent inside(thread);
  tracer_.expect_nodes(launch, is_in_scope);
}

bool Recorder::takes(ThreadState& thread, const Site& site) {
  if (selector_.numbers_ranges() && site.selected &&
      !selector_.admits_instance(thread.open_ranges(options_.nvtx_process_scope),
                                 thread.ranges.newly_opened())) {
    thread.ranges.take_newly_opened();
    return false;
  }
  // A graph's nodes are selected one by one, when their records come.
  if (site.kernel->is_container()) {
    if (!has_nodes_in_flight_.load(std::memory_order_relaxed)) has_nodes_in_flight_ = true;
    return true;
  }
  if (has_nodes_in_flight_.load(std::memory_order_relaxed) && selector_.depends_on_order(site))
    count_nodes_in_flight(thread);
  return selector_.takes(site);
}

[[gnu::noinline]] void Recorder::count_nodes_in_flight(ThreadState& thread) {
  // A graph that waits for a later launch would hold up every one.
  constexpr int kMostWaitsInVain = 3;
  has_nodes_in_flight_ = false;
  const InsideAgent inside(thread);
  const std::uint64_t began_ns = steady_ns();
  if (waits_in_vain_ < kMostWaitsInVain && !collect(thread)) ++waits_in_vain_;
  meter_.charge(thread, began_ns);
}

void Recorder::pass_unselected(ThreadState& thread, const Launch& launch, Site& site, std::uint64_t key) {
  site.unselected.fetch_add(1, std::memory_order_relaxed);
  if (launch.kind == Kernel::Kind::graph) expect_nodes(thread, launch, false);
  // In process scope or for autograd, the key lacks the other threads' ranges. Another thread may also have
  // changed one.
  const bool always_is = !site.selected && !options_.nvtx_process_scope && !thread.serves_autograd &&
                         key == scope_key(thread, launch.handle);
  if (always_is && selector_.is_past_skip_before_match()) thread.out_of_scope[key] = {key, &site};
}

bool Recorder::set_gate(bool open) {
  const bool was_open = selector_.gate_open();
  selector_.set_gate(open);
  recording_->range_log.set_counting(selector_.gate_open());
  OutOfScope::forget_all();
  if (sampler_) sampler_->gate_changed();
  return was_open && !selector_.gate_open();
}

void Recorder::pass_closed_gate(ThreadState& thread, const Launch& launch, std::uint64_t key) {
  if (launch.handle != nullptr) {
    // Mode auto must know of communication before the gate opens.
    Kernel& kernel = resolver_.kernel(thread, launch);
    if (kernel.may_wait.load(std::memory_order_relaxed)) meter_.note_hazard(kernel);
    auto& before_gate = recording_->journal.totals.launches_before_gate;
    if (!before_gate.load(std::memory_order_relaxed)) before_gate = true;
    if (launch.kind == Kernel::Kind::graph) expect_nodes(thread, launch, false);
    // Whoever did not ask to wait for a start may not know that the program calls the stop.
    const bool is_counted = options_.profile_from_start && options_.range_filter.empty() &&
                            (kernel.is_container() || kernel.symbol->selected);
    Site* site = is_counted ? &recording_->catalogue.site_after_stop(kernel) : nullptr;
    if (site != nullptr) site->unselected.fetch_add(1, std::memory_order_relaxed);
    thread.out_of_scope[key] = {key, site};
  }
  if (launch.kind == Kernel::Kind::copy) host_.copy_made();
  meter_.let_pass(thread, launch.handle != nullptr ? Passing::hazard : Passing::transfer, launch.stream);
}

void Recorder::pass_transfer(ThreadState& thread, const Launch& launch, const Site& site) {
  if (launch.kind == Kernel::Kind::memset) thread.tuning.on_memset();
  // Here too, or the start between the first copy and the first kernel would read as the GPU idling.
  if (sampler_ && site.selected) sampler_->cover(site.kernel->device);
  if (launch.kind == Kernel::Kind::copy) host_.copy_made();
  meter_.let_pass(thread, Passing::transfer, nullptr);
  if (site.selected) tracer_.expect(launch.correlation, site, false, thread.ranges.take_newly_opened());
}

[[gnu::noinline]] void Recorder::pass_hazard(ThreadState& thread, Kernel& kernel) {
  meter_.note_hazard(kernel);
  if (kernel.kind != Kernel::Kind::graph || !meter_.is_on() || !is_worth_a_flush(kernel.launches) ||
      !layouts_.is_learning(kernel))
    return;
  const InsideAgent inside(thread);
  const std::uint64_t began_ns = steady_ns();
  activity::flush(false);
  layouts_.conclude();
  meter_.charge(thread, began_ns);
}

bool Recorder::finish_unusual_launch(ThreadState& thread, const Site& site, bool launched) {
  if (thread.measuring) {
    meter_.end(thread, launched);
    thread.measuring = false;
    on_news_();
  }
  if (!options_.kill || !launched) return false;
  site.kernel->is_container() ? count_nodes_in_flight(thread) : static_cast<void>(++launches_towards_kill_);
  const std::uint64_t nodes = tracer_.nodes_taken();
  const bool is_due =
      (meter_.is_on() && meter_.has_reached_count()) ||
      ((!meter_.is_on() || nodes > 0) && launches_towards_kill_ + nodes >= *options_.launch_count);
  return is_due && !killed_.exchange(true);
}

void Recorder::found_tuning(const Benchmark& benchmark) {
  if (!options_.skip_autotuning || selector_.scope_is_explicit()) return;
  if (benchmark.id > limits::kSites) return;  // A benchmark past that number has no sites of its own.
  Tuning tuning{.tuner = benchmark.tuner()};
  for (const Site* lead_in : benchmark.lead_ins) tuning.lead_in_sites.push_back(lead_in->id);
  recording_->journal.add_tuning(benchmark.id, std::move(tuning));
  for (Kernel* candidate : benchmark.candidates) candidate->tuned = true;
  meter_.note_tuning();
}

void Recorder::withdraw_tuning(const Benchmark& benchmark) {
  if (options_.skip_autotuning && benchmark.id <= limits::kSites)
    recording_->journal.add_tuning(benchmark.id, {.withdrawn = true});
}

void Recorder::context_ends(ThreadState& thread, driver::Context context) {
  if (MeasuringLock exclusive(thread, kContextEndWaitNs); exclusive) meter_.context_ends(context, exclusive);
}

void Recorder::cupti_failed(ThreadState& thread, int code, std::string_view message) {
  meter_.give_up(thread);
  if (sampler_) sampler_->abandon();
  if (Site* site = std::exchange(thread.launching, nullptr)) site->count_launch();
  recording_->journal.totals.is_cut_short = true;
  recording_->journal.note("cupti-fatal", fmt::format("CUPTI shut itself down after error {} ({}), so later "
                                                      "launches are missing. Run 'lightgap doctor'.",
                                                      code, message));
}

void Recorder::plan_ahead(ThreadState& thread) {
  std::vector<std::uint32_t> devices = driver::devices();
  // A program with contexts of its own is most likely on chips like the first.
  const bool uses_primary = std::ranges::any_of(devices, driver::has_primary_context);
  std::erase_if(devices, [&](std::uint32_t device) {
    return uses_primary ? !driver::has_primary_context(device) : device > 0;
  });
  meter_.plan_ahead(thread, devices);
  if (sampler_) sampler_->plan_ahead(devices);
}

void Recorder::begin() {
  // Another recording may have had the counting meanwhile.
  recording_->range_log.set_counting(false);
  recording_->range_log.set_counting(selector_.gate_open());
  OutOfScope::forget_all();
  if (start_ == Start::attached) slow_path::set(slow_path::kSettling, true);
  if (began_ns_ == 0) recording_->restart_clock();
  began_ns_ = steady_ns();
  if (sampler_) sampler_->resume();
}

void Recorder::tend(ThreadState& thread, bool flushing) {
  if (steady_ns() - began_ns_ >= kSettlingNs && earlier_captures().are_ruled_out())
    slow_path::set(slow_path::kSettling, false);
  if (flushing) {
    activity::flush(false);
    layouts_.conclude();
  }
  if (meter_.review(thread, flushing)) on_news_();
}

void Recorder::wait_for_work(MeasuringLock& exclusive, std::uint64_t deadline_ns) {
  // Marking a context would invalidate a capture in it.
  const std::uint64_t fence_deadline_ns = std::min(deadline_ns, steady_ns() + 100 * kMillisecond);
  if (!exclusive.close_fence(*this, fence_deadline_ns) ||
      slow_path::any(slow_path::kCapturing | slow_path::kSettling))
    return;
  std::list<driver::WorkMarker> markers;
  for (const driver::Context context : host_.contexts()) {
    if (!markers.emplace_back(context).is_supported() && !meter_.has_seen_hazards())
      driver::synchronise(context);
  }
  // Launches go on meanwhile. No context can end, because that takes the MeasuringLock.
  exclusive.open_fence();
  for (const driver::WorkMarker& marker : markers) marker.wait(deadline_ns);
}

void Recorder::stop_measuring(ThreadState& thread) {
  meter_.close(thread);
  if (sampler_) sampler_->close();
  if (MeasuringLock exclusive(thread, kLastStopWaitNs); exclusive)
    meter_.release_counters(exclusive, steady_ns() + kLastStopWaitNs / 2);
}

void Recorder::drain(ThreadState& thread, std::uint64_t deadline_ns, bool for_good) {
  recording_->range_log.catch_up();
  if (for_good) {
    const bool wants_counters = sampler_ ? !sampler_->has_given_up() : meter_.is_on();
    if (start_ == Start::attached && wants_counters && earlier_captures().held_back_any_launch()) {
      recording_->journal.note(
          "capture-possible",
          "Nothing was measured, because an idle thread may have been capturing a CUDA graph, which "
          "measuring would spoil. Attach for longer, until the program waits for the GPU, or start it with "
          "--dormant --remember-graphs.");
    }
    meter_.close(thread);
    slow_path::set(slow_path::kEnding, true);
  }
  await_results(thread, deadline_ns);
  // Only now, so that the work in flight is sampled.
  if (sampler_) for_good ? sampler_->close() : sampler_->suspend();
  activity::flush(true);
}

void Recorder::await_results(ThreadState& thread, std::uint64_t deadline_ns) {
  MeasuringLock exclusive(thread, deadline_ns - std::min(deadline_ns, steady_ns()));
  if (!exclusive) return;
  meter_.release_counters(exclusive, std::min(deadline_ns, steady_ns() + 100 * kMillisecond));
  try {
    wait_for_work(exclusive, deadline_ns);
  } catch (const Error&) {
    // A context that has failed runs nothing more.
  }
  // The queue is shorter now.
  meter_.release_counters(exclusive, std::min(deadline_ns, steady_ns() + 400 * kMillisecond));
}

bool Recorder::collect(ThreadState& thread) {
  // A collective may be waiting for a launch that its caller has yet to make.
  const std::uint64_t deadline_ns = steady_ns() + (meter_.has_seen_hazards() ? 1000 : 5000) * kMillisecond;
  await_results(thread, deadline_ns);
  const bool has_finished = steady_ns() < deadline_ns;
  activity::flush(false);
  layouts_.conclude();
  return has_finished;
}

bool Recorder::release_counters(ThreadState& thread) {
  if (sampler_ && !sampler_->is_idle()) return false;
  MeasuringLock exclusive(thread, kMillisecond);
  return exclusive && meter_.release_counters(exclusive, steady_ns() + kMillisecond);
}

}  // namespace lightgap::agent
