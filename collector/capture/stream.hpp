#pragma once

// What the chunks of one stream add up to, still under the stream's own ids. schema/wire.capnp has the
// vocabulary. Tables are maps, so that memory follows what was sent and not the largest id.

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "collector/capture/timeline.hpp"
#include "collector/model/profile.hpp"
#include "schema/options.hpp"
#include "schema/timing.hpp"

namespace lightgap {

struct StreamKernel {
  Kernel kernel;  // Its `device` is an ordinal, and it has no launches: those are the sites'.
  Span::Kind operation = Span::Kind::kernel;
};

struct Site {
  std::uint32_t kernel = 0;  // 0 until the site is defined.
  std::uint32_t range = 0;
  std::uint32_t burst = 0;
  std::uint32_t graph = 0;
  std::uint64_t counted = 0;
  std::uint64_t unselected = 0;
  std::uint64_t traced = 0;
  std::uint64_t timed = 0;
  std::uint64_t timed_ns = 0;
  // The durations that a Tuning may yet take away. All others go straight to the kernel.
  Durations in_burst;
  std::vector<std::uint64_t> earliest_ns;  // Outside bursts, where only lead-ins are taken away.
};

struct Measurement {
  std::uint32_t site = 0;
  std::shared_ptr<const std::vector<std::string>> names;
  std::vector<double> values;
  Sample sample;  // Without its metrics and range.
};

struct StreamTotals {
  std::string mode;
  std::uint64_t wall_ns = 0;
  std::uint64_t pause_ns = 0;
  std::uint64_t longest_pause_ns = 0;
  bool gate_opened = false;
  bool launches_before_gate = false;
  std::uint64_t dropped_by_cupti = 0;
  std::uint64_t dropped_by_queue = 0;
  std::uint64_t without_timestamps = 0;
  std::uint64_t launches_past_limits = 0;
  std::uint64_t peak_device_bytes = 0;
};

struct Stream {
  std::uint64_t id = 0;
  std::optional<Process> process;  // A collector's own stream has none: it holds only notes.
  OptionList options;
  std::string cupti_path;
  std::optional<StreamTotals> totals;
  std::map<std::uint32_t, Device> devices;
  std::unordered_map<std::uint32_t, StreamKernel> kernels;
  std::map<std::uint32_t, Range> ranges;  // A parent is an id here, and is always present or 0.
  std::unordered_map<std::uint32_t, Site> sites;
  std::vector<Measurement> measurements;
  std::map<std::uint32_t, std::vector<std::uint32_t>> lead_ins_by_tuned_burst;
  std::vector<Note> notes;
  std::list<std::pair<std::uint32_t, Timeline>> timelines;  // By device; one for each file of the stream.
  std::vector<Timing> rows;                                 // Only with LoadOptions::keep_spans.

  std::uint64_t chunks = 0;
  std::uint64_t highest_sequence = 0;
  bool ended = false;
  std::uint64_t unusable_records = 0;  // Their definitions are missing, or they are past a limit.

  bool has_gaps() const { return chunks <= highest_sequence; }
  bool complete() const { return ended && !has_gaps(); }
};

using Streams = std::vector<const Stream*>;

// The ids from the outermost range down to `range`. Empty for 0 or an unknown id.
inline std::vector<std::uint32_t> path_of(const Stream& stream, std::uint32_t range) {
  std::vector<std::uint32_t> path;
  for (auto at = stream.ranges.find(range); at != stream.ranges.end();
       at = stream.ranges.find(at->second.parent)) {
    path.insert(path.begin(), at->first);
  }
  return path;
}

}  // namespace lightgap
