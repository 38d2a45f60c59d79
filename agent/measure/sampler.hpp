#pragma once

// --mode sample. Each device with work in scope gets a thread, which holds its counters and reads their
// samples into the journal. No launch is bracketed, and the collector shares the samples out among the
// kernels.
//
// All calls into CUPTI are those threads' own, and every wait for them has a deadline, so a sampler that
// hangs costs only samples.

#include <atomic>
#include <memory>
#include <span>

#include "agent/record/recording.hpp"

namespace lightgap::agent {

class Sampler {
 public:
  // With `holds_first_launch`, a launch waits for the sampling to start, so that a short run misses nothing.
  Sampler(std::shared_ptr<Recording> recording, bool holds_first_launch);
  ~Sampler();
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  void plan_ahead(std::span<const std::uint32_t> devices);

  // Call before work in scope is given to the device.
  void cover(std::uint32_t device) {
    if (device < SampleLog::kDevices && (covered_.load(std::memory_order_relaxed) >> device & 1U) == 0)
      start_on(device);
  }
  // Call after the start/stop gate has opened or closed.
  void gate_changed();

  // These two read the last samples and free the counters. After `close`, nothing is sampled again.
  void suspend();
  void close();
  void resume();
  // As `close`, but with no wait.
  void abandon();
  // False while a thread may still call CUPTI.
  bool is_idle() const;
  bool has_given_up() const;

 private:
  struct Shared;
  class DeviceThread;

  void start_on(std::uint32_t device);

  const std::shared_ptr<Shared> shared_;
  const bool holds_first_launch_;
  std::atomic<std::uint64_t> covered_ = 0;
};

}  // namespace lightgap::agent
