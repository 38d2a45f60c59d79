// How the CUPTI stand-in hooks into the driver stand-in.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "tools/simulator/driver/objects.hpp"

namespace lightgap::simulator {

// One piece of work on its way through a stream.
struct Execution {
  Stream& stream;
  std::uint32_t graph_id = 0;
  std::uint64_t node_id = 0;
  std::size_t earlier_graph_kernels = 0;
  std::uint64_t launch_number = 0;  // Among the launches of its kernel, from 0.
  std::uint64_t duration_ns = 0;
  bool serialised = false;  // The profiler waits for the kernel before the launch returns.
};

// The driver calls these with its lock held.
class Tool {
 public:
  virtual ~Tool() = default;

  // Returns how many times the kernel runs.
  virtual std::size_t profile(const Launch& launch, Execution& execution) = 0;
  virtual void trace(const Launch& launch, const Execution& execution) = 0;
  virtual void trace(const Copy& copy, const Execution& execution) = 0;
  virtual void trace(const Fill& fill, const Execution& execution) = 0;
  virtual void trace_memory(const Allocation& allocation, bool released) = 0;
  virtual void trace_call(CUpti_CallbackId id, std::uint64_t start_ns, CUresult result) = 0;
  virtual void forget(const Context& context) = 0;
};

struct Subscriber {
  CUpti_CallbackFunc callback = nullptr;
  void* user_data = nullptr;

  bool operator==(const Subscriber&) const = default;
};

// Every driver call reads these without the lock.
struct Hooks {
  using Switches = std::array<std::atomic<bool>, CUPTI_DRIVER_TRACE_CBID_SIZE>;

  std::atomic<const Subscriber*> subscriber{nullptr};
  std::array<Switches, CUPTI_CB_DOMAIN_SIZE> callbacks{};
  Switches traced_calls{};
};

Hooks& hooks();

}  // namespace lightgap::simulator
