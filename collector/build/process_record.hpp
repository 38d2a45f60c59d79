#pragma once

// What the events of one process add up to, still under its own ids. Tables are maps, so that memory
// follows what was defined and not the largest id.

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "collector/build/events.hpp"

namespace lightgap {

struct SiteRecord : events::Site {
  std::uint64_t counted = 0;
  std::uint64_t unselected = 0;  // Left out by a filter or a skip count.
  std::uint64_t traced = 0;
  std::uint64_t timed = 0;  // Traced, and not measured.
  std::uint64_t timed_ns = 0;
  DurationBands bands;  // Of all but the earliest.
  // The durations that a tuning may yet take away. All others go straight to the kernel.
  Durations in_burst;
  std::vector<std::uint64_t> earliest_ns;  // Outside bursts, where only lead-ins are taken away.
};

struct ProcessRecord {
  Source source = Source::gpu;
  std::optional<Process> process;  // A collector's own stream has none: it holds only notes.
  std::map<events::Id, Device> devices;
  std::unordered_map<events::Id, events::Work> work;
  // In these two a parent is an id, and is always present or 0.
  std::map<events::Id, Range> ranges;
  std::unordered_map<events::Id, CallFrame> frames;
  std::map<events::Id, RangeTime> range_times;  // Where the source has added them up itself.
  std::unordered_map<events::Id, SiteRecord> sites;
  std::vector<events::Measurement> measurements;
  std::map<events::Id, std::vector<events::Id>> lead_ins_by_tuned_burst;
  std::vector<Note> notes;
  std::uint64_t unusable_events = 0;  // Their definitions are missing, or they are past a limit.

  // The ids from the outermost range down to `range`. Empty for 0 or an unknown id.
  std::vector<events::Id> path_of(events::Id range) const;
};

}  // namespace lightgap
