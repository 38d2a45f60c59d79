#include "agent/measure/sampler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>

#include "agent/cupti/locate.hpp"
#include "agent/cupti/range_profiler.hpp"
#include "agent/host/fence.hpp"
#include "agent/measure/chip_plans.hpp"
#include "agent/measure/gpu_lock.hpp"
#include "agent/measure/mode_choice.hpp"
#include "agent/measure/sample_reader.hpp"
#include "agent/plan/sampling_plan.hpp"
#include "agent/support/clock.hpp"
#include "agent/support/exit_handler.hpp"
#include "agent/support/guest.hpp"

namespace lightgap::agent {
namespace {

constexpr std::chrono::seconds kSamplerStartWait(10);
constexpr std::chrono::milliseconds kSamplerStopWait(3500);
constexpr std::chrono::milliseconds kDecodePeriod(20);
constexpr std::uint64_t kLastDecodeNs = 3000 * kMillisecond;
// The GPU may still be running what was launched before the gate closed.
constexpr std::uint64_t kSamplingPastGateNs = 1000 * kMillisecond;
// A process that has launched nothing for this long lets another have the counters.
constexpr std::uint64_t kSamplerDisuseNs = 1000 * kMillisecond;
constexpr std::uint64_t kSamplerLockWaitNs = 100 * kMillisecond;
constexpr std::uint64_t kLaunchesOfSilence = 100;
constexpr std::uint32_t kCupti13 = 130000;

}  // namespace

struct Sampler::Shared {
  // `resting` also while the counters are wanted but cannot be had, so that nobody waits for them.
  enum class Phase { planning, ready, starting, sampling, resting, ended };

  struct Device {
    Phase phase = Phase::planning;
    bool has_work = false;
  };

  explicit Shared(std::shared_ptr<Recording> of)
      : recording(std::move(of)), modes(Mode::sample, recording->journal) {}

  bool is_over() const { return closed || modes.current() == Mode::trace; }
  bool wants(const Device& device) const {
    return device.has_work && !suspended && !is_over() &&
           (recording->selector.gate_open() || steady_ns() - gate_changed_ns < kSamplingPastGateNs);
  }

  template <typename Test>
  bool every_device(const Test& test) const {
    return std::ranges::all_of(devices, [&](const auto& entry) { return test(entry.second); });
  }
  bool is_idle() const {
    return every_device([&](const Device& device) {
      return device.phase == Phase::ended ||
             (!closed && (device.phase == Phase::ready || device.phase == Phase::resting));
    });
  }
  void await_start(std::unique_lock<std::mutex>& lock) {
    changed.notify_all();
    changed.wait_for(lock, kSamplerStartWait, [&] {
      return every_device(
          [&](const Device& device) { return !wants(device) || device.phase > Phase::starting; });
    });
  }
  void await_idleness(std::unique_lock<std::mutex>& lock) {
    changed.notify_all();
    changed.wait_for(lock, kSamplerStopWait, [&] { return is_idle(); });
  }

  const std::shared_ptr<Recording> recording;
  std::mutex mutex;
  std::condition_variable changed;
  ModeChoice modes;
  std::map<std::uint32_t, Device> devices;
  std::uint64_t gate_changed_ns = 0;
  bool suspended = false;
  bool closed = false;
};

class Sampler::DeviceThread {
 public:
  // Needs the shared mutex.
  static Shared::Device& of(const std::shared_ptr<Shared>& shared, std::uint32_t device) {
    const auto [entry, is_new] = shared->devices.try_emplace(device, Shared::Device{.phase = Phase::ended});
    if (is_new && !shared->is_over()) {
      Shared::Device* state = &entry->second;
      start_thread("lightgap-sample", [shared, device, state] {
        if (ThreadState* thread = ThreadState::current()) {
          const InsideAgent always(*thread);
          DeviceThread(*shared, device, *state).run();
        }
        const std::lock_guard lock(shared->mutex);
        state->phase = Phase::ended;
        shared->changed.notify_all();
      });
      state->phase = Phase::planning;
    }
    return entry->second;
  }

 private:
  using Phase = Shared::Phase;

  DeviceThread(Shared& shared, std::uint32_t device, Shared::Device& state)
      : shared_(shared), recording_(*shared.recording), device_(device), state_(state) {}

  void run() {
    do {
      try {
        config_ ? sample() : plan();
      } catch (const std::exception& error) {
        activity::restore();
        const std::lock_guard lock(shared_.mutex);
        resting_until_ns_ = steady_ns() + shared_.modes.failed(error);
      }
    } while (await_demand());
  }

  void give_up(std::string_view id, std::string text) {
    const std::lock_guard lock(shared_.mutex);
    shared_.modes.give_up(id, std::move(text));
  }

  void plan() {
    const PlanningLock planning;
    if (!has_pm_sampling()) {
      return give_up(
          "cupti-too-old",
          fmt::format("{} cannot sample counters, so kernels have times but no Speed of Light. Use "
                      "CUPTI 12.6 or later: upgrade PyTorch or CUDA, or name one with --cupti.",
                      load_cupti().path));
    }
    initialise_profiler();
    if (const std::string obstacle = obstacle_to_profiling(device_); !obstacle.empty()) {
      return give_up(
          "counters-unsupported",
          fmt::format("CUPTI cannot read GPU {}'s counters, because of {}. Kernels have times but no "
                      "Speed of Light.",
                      device_, obstacle));
    }
    chip_.emplace(chip_name_of(device_), sampling_availability(device_), Chip::Purpose::sampling);
    if (!recording_.catalogue.has_devices()) recording_.catalogue.set_devices(driver::describe_all());
    recording_.catalogue.set_chip(device_, chip_->name());
    config_ = plan_sampling(*chip_);
    // Asking what is available can be denied without an error.
    activity::restore();
  }

  // False when the thread is to end.
  bool await_demand() {
    std::unique_lock lock(shared_.mutex);
    while (!shared_.is_over()) {
      // Whether starting the counters spoils a stream capture is undocumented.
      const bool must_rest = steady_ns() < resting_until_ns_ ||
                             (launches_at_yield_ && *launches_at_yield_ == census().launches) ||
                             slow_path::any(slow_path::kCapturing | slow_path::kSettling);
      const bool starts = !must_rest && shared_.wants(state_);
      state_.phase = starts                               ? Phase::starting
                     : must_rest && shared_.wants(state_) ? Phase::resting
                                                          : Phase::ready;
      shared_.changed.notify_all();
      if (starts) return true;
      shared_.changed.wait_for(lock, kDecodePeriod, [&, was_wanted = shared_.wants(state_)] {
        return shared_.is_over() || shared_.wants(state_) != was_wanted;
      });
    }
    return false;
  }

  struct Census {
    std::uint64_t at_ns = steady_ns();
    std::uint64_t launches = 0;
    std::uint64_t timed = 0;
  };

  Census census() const {
    Census sum;
    for (std::uint32_t id = recording_.catalogue.sizes().kernels; id > 0; --id) {
      const Kernel& kernel = recording_.catalogue.kernel_at(id);
      if (kernel.device != device_ || kernel.is_transfer()) continue;
      sum.launches += kernel.launches.load(std::memory_order_relaxed);
      sum.timed += kernel.timed.load(std::memory_order_relaxed);
    }
    return sum;
  }

  // Sampling is reported to have silenced the kernels' records with CUPTI 12.8. Records are also late behind
  // a deep queue, so later versions get longer.
  void check_that_tracing_works(const Census& first, const Census& now) {
    const std::uint64_t patience_ns = (load_cupti().version < kCupti13 ? 2000 : 20'000) * kMillisecond;
    if (now.timed != first.timed || now.launches - first.launches < kLaunchesOfSilence ||
        now.at_ns - first.at_ns < patience_ns)
      return;
    give_up(
        "sampling-silenced-tracing",
        "No kernel was traced while the counters were sampled, so sampling stopped, and later kernels have "
        "times but no Speed of Light. Use a newer CUPTI, or --mode live.");
  }

  // False when sampling is to stop.
  bool await_next_decode(bool has_more, const SampleReader& reader) {
    std::unique_lock lock(shared_.mutex);
    if (std::exchange(state_.phase, Phase::sampling) != Phase::sampling) shared_.changed.notify_all();
    if (reader.has_read_any()) shared_.modes.succeeded();
    if (!has_more) shared_.changed.wait_for(lock, kDecodePeriod, [&] { return !shared_.wants(state_); });
    return shared_.wants(state_);
  }

  void sample() {
    const GpuLock turn(recording_.catalogue.device(device_).uuid, steady_ns() + kSamplerLockWaitNs);
    if (!turn.is_held()) {
      recording_.journal.note(
          "counters-busy",
          "Another profiled process held the GPU's counters, so kernels may have times but no "
          "Speed of Light. Samples cover a whole GPU: give each process its own.");
      resting_until_ns_ = steady_ns() + kSamplerDisuseNs / 2;
      return;
    }
    SampleLog& log = recording_.journal.samples;
    log.watch(device_, true);
    SampleReader reader(device_, *chip_, *config_, log);
    PmSampler sampler(device_, chip_->name(), *config_);
    // Decoding during CUPTI's own exit handlers is reported to corrupt the heap.
    renew_exit_handler();
    launches_at_yield_.reset();
    const Census first = census();
    Census latest = first;
    bool is_disused = false;
    for (bool has_more = false; await_next_decode(has_more, reader); has_more = reader.read(sampler)) {
      if (steady_ns() - latest.at_ns >= kSamplerDisuseNs) {
        const Census earlier = std::exchange(latest, census());
        is_disused = latest.launches == earlier.launches;
        check_that_tracing_works(first, latest);
      }
      if (is_disused && turn.is_wanted_elsewhere()) {
        launches_at_yield_ = latest.launches;
        break;
      }
    }
    sampler.stop();
    const std::uint64_t deadline_ns = steady_ns() + kLastDecodeNs;
    while (reader.read(sampler) && steady_ns() < deadline_ns) continue;
    const std::lock_guard lock(shared_.mutex);
    if (reader.has_read_any()) shared_.modes.succeeded();
    // Otherwise the records of the last work have yet to come.
    if (!shared_.closed && !shared_.suspended) log.watch(device_, false);
  }

  Shared& shared_;
  Recording& recording_;
  const std::uint32_t device_;
  Shared::Device& state_;
  std::optional<Chip> chip_;
  std::optional<CounterConfig> config_;
  std::uint64_t resting_until_ns_ = 0;
  std::optional<std::uint64_t> launches_at_yield_;
};

Sampler::Sampler(std::shared_ptr<Recording> recording, bool holds_first_launch)
    : shared_(std::make_shared<Shared>(std::move(recording))), holds_first_launch_(holds_first_launch) {}

Sampler::~Sampler() { abandon(); }

void Sampler::abandon() {
  const std::lock_guard lock(shared_->mutex);
  shared_->closed = true;
  shared_->changed.notify_all();
}

void Sampler::plan_ahead(std::span<const std::uint32_t> devices) {
  std::unique_lock lock(shared_->mutex);
  for (const std::uint32_t device : devices) {
    if (device < SampleLog::kDevices) DeviceThread::of(shared_, device);
  }
  shared_->changed.wait_for(lock, kSamplerStartWait, [&] {
    return shared_->every_device(
        [](const Shared::Device& device) { return device.phase != Shared::Phase::planning; });
  });
}

void Sampler::start_on(std::uint32_t device) {
  covered_ |= std::uint64_t{1} << device;
  std::unique_lock lock(shared_->mutex);
  DeviceThread::of(shared_, device).has_work = true;
  holds_first_launch_ ? shared_->await_start(lock) : shared_->changed.notify_all();
}

void Sampler::gate_changed() {
  std::unique_lock lock(shared_->mutex);
  shared_->gate_changed_ns = steady_ns();
  if (holds_first_launch_ && shared_->recording->selector.gate_open()) shared_->await_start(lock);
}

void Sampler::suspend() {
  std::unique_lock lock(shared_->mutex);
  if (!std::exchange(shared_->suspended, true) && !shared_->closed) shared_->await_idleness(lock);
}

void Sampler::close() {
  std::unique_lock lock(shared_->mutex);
  if (!std::exchange(shared_->closed, true)) shared_->await_idleness(lock);
}

void Sampler::resume() {
  std::unique_lock lock(shared_->mutex);
  if (std::exchange(shared_->suspended, false)) shared_->await_start(lock);
}

bool Sampler::is_idle() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->is_idle();
}

bool Sampler::has_given_up() const { return shared_->modes.current() == Mode::trace; }

}  // namespace lightgap::agent
