#include "collector/capture/assemble.hpp"

#include <algorithm>
#include <cmath>

#include "collector/capture/idle_margin.hpp"
#include "schema/kernel_name.hpp"
#include "schema/verdict.hpp"

namespace lightgap {
namespace {

constexpr double kLargestNs = 1e18;

// By index into Profile::devices.
struct DeviceWork {
  std::vector<Timeline::Summary> timelines;
  Activity activity;
  std::uint64_t measured_ns = 0;  // The timelines leave measured launches out, as pauses.
};
using WorkByDevice = std::map<std::size_t, DeviceWork>;

struct KernelTime {
  // What the measured launches would have taken if they had been left alone.
  std::uint64_t measured_ns() const {
    const std::uint64_t usual_ns = timed > 0 ? timed_ns / timed : counters_ns;
    return usual_ns * std::max(traced_while_measured, measurements);
  }

  std::uint64_t timed = 0;
  std::uint64_t timed_ns = 0;
  std::uint64_t traced_while_measured = 0;
  std::uint64_t measurements = 0;  // CUPTI may give these no timing record.
  std::uint64_t counters_ns = 0;   // The last duration that the counters read.
};

std::map<std::uint32_t, KernelTime> time_by_kernel(const Stream& stream) {
  std::map<std::uint32_t, KernelTime> times;
  for (const auto& [id, site] : stream.sites) {
    KernelTime& time = times[site.kernel];
    time.timed += site.timed;
    time.timed_ns += site.timed_ns;
    time.traced_while_measured += site.traced - site.timed;
  }
  for (const Measurement& measurement : stream.measurements) {
    KernelTime& time = times[stream.sites.at(measurement.site).kernel];
    ++time.measurements;
    for (std::size_t index = 0; index < measurement.values.size(); ++index) {
      const double value = measurement.values[index];
      if ((*measurement.names)[index] == kDuration && value > 0 && value < kLargestNs)
        time.counters_ns = static_cast<std::uint64_t>(value);
    }
  }
  std::erase_if(times, [&](const auto& entry) { return !stream.kernels.contains(entry.first); });
  return times;
}

// Counts and timings travel apart, so after a kill either may be ahead.
std::uint64_t launches_at(const Site& site) { return std::max(site.counted, site.traced); }

Process process_of(const Stream& stream) {
  Process process = stream.process.value_or(Process{});
  const StreamTotals totals = stream.totals.value_or(StreamTotals{});
  process.stream = stream.id;
  process.mode = totals.mode;
  process.wall_ns = totals.wall_ns;
  process.pause_ns = totals.pause_ns;
  process.longest_pause_ns = totals.longest_pause_ns;
  process.lost_timings = totals.dropped_by_cupti + totals.dropped_by_queue + totals.without_timestamps;
  process.launches_past_limits = totals.launches_past_limits;
  if (totals.peak_device_bytes > 0) process.peak_device_bytes = totals.peak_device_bytes;
  process.complete = stream.complete();
  return process;
}

// Translates one stream's ids into the profile's indices.
class StreamAssembler {
 public:
  StreamAssembler(const Stream& stream, ProfileMerger& merger, WorkByDevice& work)
      : stream_(stream), merger_(merger), work_(work), process_(merger.profile().processes.size()) {}

  void assemble() {
    merger_.profile().processes.push_back(process_of(stream_));
    for (const auto& [ordinal, device] : stream_.devices) device_index(ordinal);
    add_activity();
    survey_sites();
    for (const auto& [id, sites] : sites_by_kernel_) add_kernel(id, sites);
    for (const Measurement& measurement : stream_.measurements) add_sample(measurement);
    for (const Timing& row : stream_.rows) add_span(row);
  }

 private:
  std::size_t device_index(std::uint32_t ordinal) {
    if (const auto known = devices_.find(ordinal); known != devices_.end()) return known->second;
    const auto defined = stream_.devices.find(ordinal);
    Device device = defined == stream_.devices.end() ? Device{.ordinal = ordinal} : defined->second;
    device.host = merger_.profile().processes[process_].host;
    return devices_[ordinal] = merger_.add_device(device);
  }

  std::size_t range_index(std::uint32_t id) {
    if (const auto known = ranges_.find(id); known != ranges_.end()) return known->second;
    const auto defined = stream_.ranges.find(id);
    if (defined == stream_.ranges.end()) return 0;
    Range range = defined->second;
    range.parent = range_index(range.parent);
    return ranges_[id] = merger_.add_range(range);
  }

  void add_activity() {
    for (auto [ordinal, timeline] : stream_.timelines) {
      timeline.finish();
      timeline.add_idle_time_to(idle_before_);
      if (timeline.summary().last_ns > 0)
        work_[device_index(ordinal)].timelines.push_back(timeline.summary());
    }
    for (const auto& [id, time] : time_by_kernel(stream_)) {
      const StreamKernel& entry = stream_.kernels.at(id);
      if (entry.kernel.kind == Kernel::Kind::graph) continue;
      DeviceWork& work = work_[device_index(entry.kernel.device)];
      const std::uint64_t all_ns = time.timed_ns + time.measured_ns();
      work.measured_ns += time.measured_ns();
      if (entry.operation == Span::Kind::kernel) work.activity.kernel_ns += all_ns;
      if (entry.operation == Span::Kind::copy) work.activity.copy_ns += all_ns;
      if (entry.operation == Span::Kind::memset) work.activity.memset_ns += all_ns;
      if (entry.kernel.kind == Kernel::Kind::communication) work.activity.communication_ns += all_ns;
    }
  }

  void survey_sites() {
    for (const auto& [burst, sites] : stream_.lead_ins_by_tuned_burst) {
      for (const std::uint32_t site : sites) ++lead_ins_[site];
    }
    for (const auto& [id, site] : stream_.sites) {
      const auto kernel = stream_.kernels.find(site.kernel);
      if (kernel == stream_.kernels.end()) continue;
      if (kernel->second.operation == Span::Kind::kernel) sites_by_kernel_[site.kernel].insert(id);
      if (site.graph != 0 && launches_at(site) > 0) {
        const double mean_ns =
            static_cast<double>(site.timed_ns) / std::max(1.0, static_cast<double>(site.timed));
        nodes_ns_by_graph_[site.graph] += mean_ns * static_cast<double>(launches_at(site));
      }
    }
    for (const Measurement& measurement : stream_.measurements) {
      ++measured_[measurement.site];
      if (measurement.sample.first_launch) measured_first_.insert(measurement.site);
    }
  }

  std::uint64_t tuner_launches(std::uint32_t id, const Site& site, std::uint64_t launches) {
    if (site.burst != 0 && stream_.lead_ins_by_tuned_burst.contains(site.burst)) return launches;
    return std::min(launches, lead_ins_[id]);
  }

  void add_kernel(std::uint32_t kernel_id, const std::set<std::uint32_t>& sites) {
    Kernel kernel = stream_.kernels.at(kernel_id).kernel;
    if (kernel.kind == Kernel::Kind::graph && !nodes_ns_by_graph_.contains(kernel_id)) return;
    kernel.demangled = demangled_name(kernel.mangled);
    kernel.name = function_name(kernel.demangled);
    kernel.device = device_index(kernel.device);
    std::vector<std::uint32_t> kept;
    for (const std::uint32_t id : sites) {
      const Site& site = stream_.sites.at(id);
      const std::uint64_t launches =
          std::max<std::uint64_t>(launches_at(site), measured_.contains(id) ? 1 : 0);
      const std::uint64_t skipped = tuner_launches(id, site, launches);
      if (skipped > 0) merger_.add_skipped({kernel.name, "autotuning", skipped});
      if (launches == skipped) continue;
      add_site(kernel, site, launches - skipped, skipped - std::min(skipped, measured_first_.count(id)));
      kernel.idle_before_ns += idle_before_[id];
      kept.push_back(id);
    }
    if (kept.empty()) return;
    if (kernel.kind == Kernel::Kind::graph) time_graph(kernel, nodes_ns_by_graph_[kernel_id]);
    const std::size_t index = merger_.add_kernel(std::move(kernel));
    for (const std::uint32_t id : kept) kernel_of_site_[id] = index;
  }

  // Lead-ins are taken to be the site's earliest launches.
  void add_site(Kernel& kernel, const Site& site, std::uint64_t launches, std::uint64_t timed_lead_ins) {
    kernel.launches += launches;
    if (site.graph != 0) kernel.graph_launches += launches;
    kernel.durations.merge(site.in_burst);
    Usage usage{process_, range_index(site.range), launches, site.timed, site.timed_ns};
    for (std::size_t at = 0; at < site.earliest_ns.size(); ++at) {
      if (at >= timed_lead_ins) {
        kernel.durations.add(site.earliest_ns[at]);
      } else {
        --usage.timed;
        usage.timed_ns -= site.earliest_ns[at];
      }
    }
    kernel.usage.push_back(usage);
  }

  // Nodes are not traced by graph launch, so every launch gets the mean.
  static void time_graph(Kernel& graph, double nodes_ns) {
    const auto mean_ns = static_cast<std::uint64_t>(
        std::round(std::min(nodes_ns, kLargestNs) / static_cast<double>(graph.launches)));
    if (mean_ns == 0) return;
    graph.durations.add(mean_ns, graph.launches);
    for (Usage& usage : graph.usage) {
      usage.timed = usage.launches;
      usage.timed_ns = usage.launches * mean_ns;
    }
  }

  void add_sample(const Measurement& measurement) {
    const auto kernel = kernel_of_site_.find(measurement.site);
    if (kernel == kernel_of_site_.end()) return;
    // A lead-in's counters serve only until there are others.
    if (measurement.sample.first_launch && lead_ins_[measurement.site] > 0 && measured_[measurement.site] > 1)
      return;
    Sample sample = measurement.sample;
    sample.id = static_cast<std::uint64_t>(&measurement - stream_.measurements.data());
    sample.range = range_index(stream_.sites.at(measurement.site).range);
    for (std::size_t index = 0; index < measurement.values.size(); ++index) {
      if (std::isfinite(measurement.values[index]))
        sample.metrics[(*measurement.names)[index]] = measurement.values[index];
    }
    merger_.profile().kernels[kernel->second].samples.push_back(std::move(sample));
  }

  void add_span(const Timing& row) {
    const Site& site = stream_.sites.at(row.site);
    const auto entry = stream_.kernels.find(site.kernel);
    if (entry == stream_.kernels.end()) return;
    const auto kernel = kernel_of_site_.find(row.site);
    const bool ranked = kernel != kernel_of_site_.end();
    if (entry->second.operation == Span::Kind::kernel && !ranked) return;
    merger_.profile().spans.push_back(
        {.start_ns = row.start_ns,
         .duration_ns = row.duration_ns,
         .kernel = static_cast<std::uint32_t>(ranked ? kernel->second : 0),
         .range = static_cast<std::uint32_t>(range_index(site.range)),
         .process = static_cast<std::uint32_t>(process_),
         .device = static_cast<std::uint32_t>(device_index(entry->second.kernel.device)),
         .stream = row.stream,
         .kind = entry->second.operation,
         .measured = row.measured,
         .ranges_opened = row.ranges_opened});
  }

  const Stream& stream_;
  ProfileMerger& merger_;
  WorkByDevice& work_;
  std::size_t process_;
  std::map<std::uint32_t, std::size_t> devices_;
  std::unordered_map<std::uint32_t, std::size_t> ranges_;
  std::map<std::uint32_t, std::set<std::uint32_t>> sites_by_kernel_;
  std::map<std::uint32_t, double> nodes_ns_by_graph_;  // Only graphs with a node in scope.
  // By site.
  std::map<std::uint32_t, std::size_t> measured_;  // By site.
  std::set<std::uint32_t> measured_first_;
  std::unordered_map<std::uint32_t, std::uint64_t> lead_ins_;
  std::unordered_map<std::uint32_t, std::uint64_t> idle_before_;
  std::unordered_map<std::uint32_t, std::size_t> kernel_of_site_;
};

// Several sites can come to one process and range: bursts, graphs, and modules that were loaded twice.
void join_usage(Kernel& kernel) {
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> positions;
  for (const Usage& part : std::exchange(kernel.usage, {})) {
    const auto [position, added] = positions.try_emplace({part.process, part.range}, kernel.usage.size());
    if (added) kernel.usage.push_back({part.process, part.range});
    Usage& whole = kernel.usage[position->second];
    whole.launches += part.launches;
    whole.timed += part.timed;
    whole.timed_ns += part.timed_ns;
  }
}

}  // namespace

void assemble(const Streams& streams, ProfileMerger& merger) {
  Profile& profile = merger.profile();
  std::size_t rows = 0;
  for (const Stream* stream : streams) rows += stream->rows.size();
  profile.spans.reserve(rows);

  WorkByDevice work;
  for (const Stream* stream : streams) {
    if (stream->process || !stream->sites.empty()) StreamAssembler(*stream, merger, work).assemble();
  }
  for (auto& [device, done] : work) {
    if (done.timelines.empty()) continue;
    combine_timelines(done.timelines, done.activity);
    done.activity.span_ns += done.measured_ns;
    done.activity.busy_ns += done.measured_ns;
    profile.devices[device].activity = done.activity;
  }
  for (Kernel& kernel : profile.kernels) join_usage(kernel);
  remove_idle_margins(merger);
  std::stable_sort(profile.spans.begin(), profile.spans.end(),
                   [](const Span& left, const Span& right) { return left.start_ns < right.start_ns; });
}

}  // namespace lightgap
