#pragma once

// What a reader tells the builder about one process. Every format is reduced to these.
//
// Things are defined once and then named by id. Ids start at 1 and are local to the process; 0 is "none".
// Times are nanoseconds, with the host's and the GPUs' on one clock.

#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "collector/model/profile.hpp"

namespace lightgap::events {

using Id = std::uint32_t;
using MetricNames = std::shared_ptr<const std::vector<std::string>>;

// A kernel with one launch shape on one device, a whole graph, or the copies or memsets of one device.
struct Work {
  // Its `device` is an id. Either name will do, and the others are derived. It has no launches.
  Kernel kernel;
  Span::Kind kind = Span::Kind::kernel;
  std::uint64_t function = 0;  // The same for all shapes of one loaded function. 0 if unknown.
};

// One piece of Work, launched from one place. Counts, times and measurements belong to sites.
struct Site {
  Id work = 0;
  Id range = 0;
  Id burst = 0;    // A run of launches that may turn out to be a tuner's.
  Id graph = 0;    // For a graph's node, the Work that stands for the graph.
  Id context = 0;  // The innermost CallFrame.

  auto operator<=>(const Site&) const = default;
};

// One kernel, copy or memset, as it ran on the GPU.
struct Operation {
  std::uint64_t start_ns = 0;
  std::uint64_t duration_ns = 0;
  Id site = 0;
  std::uint32_t stream = 0;
  std::uint32_t graph_launch = 0;  // The same for all nodes of one launch of a graph. 0 if unknown.
  bool measured = false;           // Counters were read, so its time is no evidence of its speed.
  std::uint8_t ranges_opened = 0;  // See Timing.
  bool after_sync = false;         // Its thread waited for the GPU since its previous launch.
};

// The counters of one launch.
struct Measurement {
  Id site = 0;
  Sample sample;  // Without its range and context. Its metrics may stand here or, more compactly, below.
  MetricNames names;
  std::vector<double> values;
  std::uint64_t pause_start_ns = 0;  // When measuring held the program up, and for how long.
  std::uint64_t pause_ns = 0;
};

// A stretch of a host thread's time.
struct HostInterval {
  enum class Kind {
    range,  // One entry of `range`.
    step,   // A step that the program's own profiler marked.
    wait,   // A call that waited for the GPU.
  };

  Kind kind = Kind::range;
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
  Id range = 0;
  std::uint64_t thread = 0;
};

}  // namespace lightgap::events
