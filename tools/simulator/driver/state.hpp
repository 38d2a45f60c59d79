// The whole simulated machine. One lock guards it, and the CUPTI stand-in's state with it. The lock
// is never held while the program's or a tool's code runs, so that it adds no deadlock of its own.
#pragma once

#include <array>
#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <vector>

#include "tools/simulator/driver/handles.hpp"
#include "tools/simulator/driver/objects.hpp"
#include "tools/simulator/driver/tool.hpp"

namespace lightgap::simulator {

enum class Phase { kUninitialised, kInjecting, kReady, kForked };

struct Driver {
  std::mutex mutex;
  std::atomic<Phase> phase{Phase::kUninitialised};
  Tool* tool = nullptr;

  std::vector<Device> devices;
  Handles<Context, 0> contexts;
  Handles<Stream, 1> streams;
  Handles<Event, 2> events;
  Handles<Module, 3> modules;
  Handles<Function, 4> functions;
  Handles<Graph, 5> graphs;
  Handles<Node, 6> nodes;
  Handles<GraphExec, 7> graph_execs;
  std::map<CUdeviceptr, Allocation> allocations;
  std::list<Capture> captures;
};

// Never destroyed: programs launch from static destructors.
Driver& driver();

// Lets go of the driver's lock for a scope.
class Unlocked {
 public:
  Unlocked() { driver().mutex.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { driver().mutex.lock(); }
};

enum class Callback { kNone, kApi, kResource, kBuffer };

struct CurrentContext {
  CUcontext handle = nullptr;
  std::uint32_t id = 0;
};

// The driver call that a thread is in.
struct CurrentCall {
  const char* name = "";
  std::uint32_t correlation_id = 0;
  bool per_thread_stream = false;
};

// It has no destructor, so it outlives the thread's other variables.
struct ThreadState {
  std::array<CurrentContext, 32> contexts{};  // A stack whose bottom entry stays empty.
  std::size_t top = 0;
  CurrentCall call;
  Callback inside = Callback::kNone;
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  int id = 0;

  [[nodiscard]] CurrentContext context() const { return contexts[top]; }
};

ThreadState& this_thread();

// Marks the thread as running one of the tool's callbacks.
class InsideCallback {
 public:
  explicit InsideCallback(Callback kind) : outer_(this_thread().inside) { this_thread().inside = kind; }
  InsideCallback(const InsideCallback&) = delete;
  InsideCallback& operator=(const InsideCallback&) = delete;
  ~InsideCallback() { this_thread().inside = outer_; }

 private:
  Callback outer_;
};

// Waits for all of a context's work. Fails loudly, naming `cause`, where a GPU would hang or an
// open stream capture would break. It may let go of the lock meanwhile.
void synchronise(Context& context, const char* cause);

}  // namespace lightgap::simulator
