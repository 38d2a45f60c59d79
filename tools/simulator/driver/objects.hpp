// What the driver's handles stand for.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "tools/simulator/driver/progress.hpp"
#include "tools/simulator/driver/vendor.hpp"
#include "tools/simulator/scenario.hpp"

namespace lightgap::simulator {

struct Context;
struct Graph;
struct Stream;

struct Extent {
  unsigned x = 1;
  unsigned y = 1;
  unsigned z = 1;

  [[nodiscard]] std::uint64_t volume() const { return std::uint64_t{x} * y * z; }
};

struct Device {
  int ordinal = 0;
  int identity = 0;  // Its place in the machine, before CUDA_VISIBLE_DEVICES renumbers it.
  std::uint64_t used_bytes = 0;
  std::uint64_t busy_ns = 0;         // The clock of events. It advances only with work.
  std::uint64_t last_record_ns = 0;  // The end of the latest activity record.
  Context* primary = nullptr;
  int primary_users = 0;
  unsigned primary_flags = 0;
};

enum class MemoryKind { kPageable, kPinned, kDevice, kManaged };

struct Place {
  MemoryKind kind = MemoryKind::kPageable;
  const Context* context = nullptr;
};

struct Allocation {
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  Place place;
  bool owns_pages = true;         // False for the program's own pages, and within a reservation.
  std::size_t charged_bytes = 0;  // What it takes from the device's free memory.
};

struct Launch {
  const Kernel* kernel = nullptr;
  CUfunction function = nullptr;
  Extent grid;
  Extent block;
  unsigned shared_bytes = 0;
  bool cooperative = false;
  Extent cluster{0, 0, 0};
};

struct Copy {
  void* to;
  const void* from;
  std::size_t bytes;
  Place to_place;
  Place from_place;
  bool asynchronous;
};

struct Fill {
  void* to;
  std::uint32_t value;
  std::size_t element_bytes;
  std::size_t elements;
  Place place;
};

struct HostCall {
  CUhostFn function;
  void* argument;
};

// Anything that a stream can run or a graph can hold.
using Work = std::variant<std::monostate, Launch, Copy, Fill, HostCall>;

struct Node {
  CUgraphNode handle = nullptr;
  Graph* graph = nullptr;
  std::uint64_t id = 0;
  std::uint64_t original_id = 0;
  Work work;
};

struct Graph {
  CUgraph handle = nullptr;
  std::uint32_t id = 0;
  std::vector<Node*> nodes;
};

// It runs its own clone of the graph, whose ids the activity records carry.
struct GraphExec {
  CUgraphExec handle = nullptr;
  Graph* graph = nullptr;
};

struct Capture {
  Graph* graph = nullptr;
  std::uint64_t id = 0;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  int thread = 0;
  std::vector<Stream*> streams;  // The first began it; the others joined by waiting for an event.
};

struct Stream {
  CUstream handle = nullptr;
  Context* context = nullptr;
  std::uint32_t id = 0;
  unsigned flags = 0;
  int priority = 0;
  Progress progress;
  Capture* capture = nullptr;
  std::vector<CUgraphNode> captured_last;

  [[nodiscard]] bool blocking() const { return (flags & CU_STREAM_NON_BLOCKING) == 0; }
};

struct Event {
  CUevent handle = nullptr;
  const Context* context = nullptr;
  unsigned flags = 0;
  bool recorded = false;
  std::uint64_t busy_ns = 0;
  Progress progress;
  std::uint64_t capture_id = 0;
  std::vector<CUgraphNode> captured_last;
};

struct Context {
  CUcontext handle = nullptr;
  Device* device = nullptr;
  std::uint32_t id = 0;
  unsigned flags = 0;
  Stream* legacy_stream = nullptr;
  std::map<int, Stream*> thread_streams;
  Progress all_streams;
  Progress blocking_streams;
};

// A module, or a library, which belongs to no context.
struct Module {
  CUmodule handle = nullptr;
  Context* context = nullptr;
  std::uint32_t id = 0;
  bool announced = false;
  std::map<const Kernel*, CUfunction> functions;
  std::map<const Kernel*, CUfunction> library_kernels;
};

struct Function {
  CUfunction handle = nullptr;
  const Kernel* kernel = nullptr;
  Module* module = nullptr;
  bool library_kernel = false;
  std::map<CUfunction_attribute, int> attributes;
  Extent legacy_block;
  unsigned legacy_shared_bytes = 0;
};

}  // namespace lightgap::simulator
