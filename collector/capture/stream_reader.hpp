#pragma once

#include <map>

#include "collector/capture/load.hpp"
#include "collector/capture/stream.hpp"
#include "schema/wire.capnp.h"

namespace lightgap {

Process read_process(wire::Process::Reader in);
Device read_device(wire::Device::Reader in);

// Adds up one stream's chunks. They may come in any order, and no id or size in them is trusted.
class StreamReader {
 public:
  // `rows` is scratch space, shared between streams.
  StreamReader(const LoadOptions& options, std::vector<Timing>& rows, Progress& progress)
      : keep_rows_(options.keep_spans), rows_(rows), progress_(progress) {}

  // Ignores a chunk that it has seen. Throws Error on one that breaks a limit.
  void add(wire::Chunk::Reader chunk);

  const Stream& stream() const { return stream_; }

 private:
  // Where a site's records go. The pointers are null unless the site and its kernel are defined.
  struct Destination {
    Site* site = nullptr;
    StreamKernel* kernel = nullptr;
    Timeline* timeline = nullptr;
    Timeline::Account account = 0;
  };

  bool is_new(std::uint64_t sequence);
  void read_definitions(wire::Chunk::Reader chunk);
  void read_kernel(wire::Kernel::Reader in);
  void read_range(wire::Range::Reader in);
  void read_metric_set(wire::MetricSet::Reader in);
  void read_counts(capnp::List<wire::Count>::Reader counts);
  void read_timings(wire::Timings::Reader in);
  void read_measurement(wire::Measurement::Reader in);
  void read_tuning(wire::Tuning::Reader in);
  void read_note(wire::Note::Reader in);
  void read_totals(wire::Totals::Reader in);
  Destination destination_of(std::uint32_t site);
  Destination look_up(std::uint32_t site);
  void finish_timelines();

  bool keep_rows_;
  std::vector<Timing>& rows_;
  Progress& progress_;
  Stream stream_;
  // By site, for ids up to the number of sites, which is all that an agent uses. It spares every launch
  // four look-ups.
  std::vector<Destination> destinations_;
  std::map<std::uint32_t, std::shared_ptr<const std::vector<std::string>>> metric_sets_;
  std::map<std::uint32_t, Timeline*> open_timelines_;  // By device.
  std::map<std::uint64_t, std::uint64_t> seen_runs_;   // Of sequence numbers, from the first to the last.
  std::uint64_t previous_sequence_ = 0;                // Of the last chunk with timings.
  std::uint64_t totals_sequence_ = 0;
  std::size_t values_kept_ = 0;
};

}  // namespace lightgap
