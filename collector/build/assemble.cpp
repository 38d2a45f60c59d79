#include "collector/build/assemble.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>
#include <utility>

#include "collector/build/graph_names.hpp"
#include "collector/build/merger.hpp"
#include "collector/build/steps/steady_state.hpp"
#include "collector/build/variants.hpp"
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

std::map<std::uint32_t, KernelTime> time_by_kernel(const ProcessRecord& record) {
  std::map<std::uint32_t, KernelTime> times;
  for (const auto& [id, site] : record.sites) {
    KernelTime& time = times[site.work];
    time.timed += site.timed;
    time.timed_ns += site.timed_ns;
    time.traced_while_measured += site.traced - site.timed;
  }
  for (const events::Measurement& measurement : record.measurements) {
    KernelTime& time = times[record.sites.at(measurement.site).work];
    ++time.measurements;
    for (std::size_t index = 0; index < measurement.values.size(); ++index) {
      const double value = measurement.values[index];
      if ((*measurement.names)[index] == kDuration && value > 0 && value < kLargestNs)
        time.counters_ns = static_cast<std::uint64_t>(value);
    }
  }
  std::erase_if(times, [&](const auto& entry) { return !record.work.contains(entry.first); });
  return times;
}

// Counts and timings travel apart, so after a kill either may be ahead.
std::uint64_t launches_at(const SiteRecord& site) { return std::max(site.counted, site.traced); }

// Several sites can come to one usage: bursts, graphs, and modules that were loaded twice.
void join_usage(Kernel& kernel) {
  std::map<std::array<std::size_t, 3>, std::size_t> positions;
  for (const Usage& part : std::exchange(kernel.usage, {})) {
    const auto [position, added] =
        positions.try_emplace({part.process, part.range, part.context}, kernel.usage.size());
    if (added)
      kernel.usage.push_back({.process = part.process, .range = part.range, .context = part.context});
    Usage& whole = kernel.usage[position->second];
    whole.launches += part.launches;
    whole.timed += part.timed;
    whole.timed_ns += part.timed_ns;
    whole.warmup_launches += part.warmup_launches;
    whole.warmup_ns += part.warmup_ns;
    whole.bands.merge(part.bands);
  }
}

}  // namespace

// Translates one process's ids into the profile's indices.
class ProcessAssembler final : public ProfileIndices {
 public:
  ProcessAssembler(const ProcessBuilder& builder, ProfileMerger& merger, WorkByDevice& work)
      : builder_(builder),
        record_(builder.record()),
        merger_(merger),
        work_(work),
        process_(merger.profile().processes.size()) {}

  void assemble() {
    merger_.profile().processes.push_back(record_.process.value_or(Process{}));
    for (const auto& [id, defined] : record_.devices) {
      if (builder_.filter_.admits_device(id)) device(id);
    }
    for (const auto& observer : builder_.observers_) observers_.push_back(observer->copy());
    add_activity();
    survey_sites();
    variants_ = variants_of(record_, [&](events::Id site) { return launches_kept(site) > 0; });
    for (const auto& [id, sites] : sites_by_kernel_) add_kernel(id, sites);
    for (const events::Measurement& measurement : record_.measurements) add_sample(measurement);
    for (const auto& observer : observers_) observer->conclude(record_, *this, merger_.profile());
  }

  std::size_t process() const override { return process_; }
  bool admits_device(events::Id id) const override { return builder_.filter_.admits_device(id); }

  std::size_t device(events::Id id) override {
    if (const auto known = devices_.find(id); known != devices_.end()) return known->second;
    const auto defined = record_.devices.find(id);
    Device entry = defined == record_.devices.end() ? Device{.ordinal = id} : defined->second;
    entry.host = merger_.profile().processes[process_].host;
    return devices_[id] = merger_.add_device(entry, merger_.profile().processes[process_].rank);
  }

  std::size_t range(events::Id id) override {
    return place(id, record_.ranges, ranges_, [&](const Range& range) { return merger_.add_range(range); });
  }

  std::size_t context(events::Id id) override {
    const auto add_traced = [&](CallFrame frame) {
      frame.compiled_from = 0;
      return merger_.add_frame(frame);
    };
    return place(id, record_.frames, frames_, [&](CallFrame frame) {
      frame.compiled_from =
          place(static_cast<events::Id>(frame.compiled_from), record_.frames, frames_, add_traced);
      return merger_.add_frame(frame);
    });
  }

  std::optional<std::size_t> kernel_at(events::Id site) const override {
    const auto found = kernel_of_site_.find(site);
    return found == kernel_of_site_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  using Indices = std::unordered_map<events::Id, std::size_t>;

  // Adds an entry of a tree to the profile, after those of its ancestors that are not there yet.
  template <typename Tree, typename Add>
  std::size_t place(events::Id id, const Tree& tree, Indices& placed, Add add) {
    std::vector<events::Id> missing;
    for (; !placed.contains(id) && tree.contains(id); id = tree.at(id).parent) missing.push_back(id);
    std::size_t index = placed.contains(id) ? placed[id] : 0;
    for (; !missing.empty(); missing.pop_back()) {
      auto entry = tree.at(missing.back());
      entry.parent = index;
      index = placed[missing.back()] = add(std::move(entry));
    }
    return index;
  }

  bool saw_every_launch() const { return !record_.process || record_.process->saw_every_launch; }

  void add_activity() {
    for (Timeline timeline : builder_.timelines_) {
      timeline.finish(observers_);
      timeline.add_idle_time_to(idle_before_);
      if (timeline.summary().last_ns > 0 && admits_device(timeline.device()))
        work_[device(timeline.device())].timelines.push_back(timeline.summary());
    }
    for (const auto& [id, time] : time_by_kernel(record_)) {
      const events::Work& entry = record_.work.at(id);
      if (entry.kernel.kind == Kernel::Kind::graph || !admits_device(entry.kernel.device)) continue;
      DeviceWork& work = work_[device(entry.kernel.device)];
      const std::uint64_t all_ns = time.timed_ns + time.measured_ns();
      work.measured_ns += time.measured_ns();
      work.activity.idle_known = work.activity.idle_known && saw_every_launch();
      if (entry.kind == Span::Kind::kernel) work.activity.kernel_ns += all_ns;
      if (entry.kind == Span::Kind::copy) work.activity.copy_ns += all_ns;
      if (entry.kind == Span::Kind::memset) work.activity.memset_ns += all_ns;
      if (entry.kernel.kind == Kernel::Kind::communication) work.activity.communication_ns += all_ns;
    }
  }

  void survey_sites() {
    for (const auto& [burst, sites] : record_.lead_ins_by_tuned_burst) {
      for (const std::uint32_t site : sites) ++lead_ins_[site];
    }
    for (const auto& [id, site] : record_.sites) {
      const auto kernel = record_.work.find(site.work);
      if (kernel == record_.work.end() || !builder_.filter_.admits(site, kernel->second)) continue;
      if (kernel->second.kind == Span::Kind::kernel) sites_by_kernel_[site.work].insert(id);
      if (site.graph != 0 && launches_at(site) > 0) {
        const double mean_ns =
            static_cast<double>(site.timed_ns) / std::max(1.0, static_cast<double>(site.timed));
        nodes_ns_by_graph_[site.graph] += mean_ns * static_cast<double>(launches_at(site));
      }
    }
    for (const events::Measurement& measurement : record_.measurements) {
      ++measured_[measurement.site];
      if (measurement.sample.first_launch) measured_first_.insert(measurement.site);
    }
  }

  std::uint64_t tuner_launches(std::uint32_t id, const SiteRecord& site, std::uint64_t launches) {
    if (site.burst != 0 && record_.lead_ins_by_tuned_burst.contains(site.burst)) return launches;
    return std::min(launches, lead_ins_[id]);
  }

  std::uint64_t launches_made(events::Id site) const {
    return std::max<std::uint64_t>(launches_at(record_.sites.at(site)), measured_.contains(site) ? 1 : 0);
  }

  std::uint64_t launches_kept(events::Id site) {
    return launches_made(site) - tuner_launches(site, record_.sites.at(site), launches_made(site));
  }

  void add_kernel(std::uint32_t kernel_id, const std::set<std::uint32_t>& sites) {
    Kernel kernel = record_.work.at(kernel_id).kernel;
    // Nsight Systems may time a graph in place of its nodes.
    const bool is_timed = record_.sites.at(*sites.begin()).timed > 0;
    if (kernel.kind == Kernel::Kind::graph && !nodes_ns_by_graph_.contains(kernel_id) && !is_timed) return;
    if (kernel.demangled.empty()) kernel.demangled = demangled_name(kernel.mangled);
    if (kernel.name.empty()) kernel.name = function_name(kernel.demangled);
    if (const auto name = graph_names_.find(kernel_id); name != graph_names_.end()) {
      // Its number, from "graph 7", still tells it from others that get this name.
      kernel.code = std::strtoull(&kernel.demangled[kernel.demangled.rfind(' ') + 1], nullptr, 0);
      kernel.mangled.clear();
      kernel.name = kernel.demangled = name->second;
    }
    if (variants_.contains(kernel_id)) kernel.code = variants_[kernel_id];
    kernel.device = device(kernel.device);
    std::vector<std::uint32_t> kept;
    for (const std::uint32_t id : sites) {
      const SiteRecord& site = record_.sites.at(id);
      const std::uint64_t launches = launches_made(id);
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
  void add_site(Kernel& kernel, const SiteRecord& site, std::uint64_t launches,
                std::uint64_t timed_lead_ins) {
    kernel.launches += launches;
    if (site.graph != 0) kernel.graph_launches += launches;
    kernel.durations.merge(site.in_burst);
    Usage usage{process_,      range(site.range),     launches,  site.timed,
                site.timed_ns, context(site.context), site.bands};
    for (std::size_t at = 0; at < site.earliest_ns.size(); ++at) {
      if (at >= timed_lead_ins) {
        kernel.durations.add(site.earliest_ns[at]);
        usage.bands.add(static_cast<double>(site.earliest_ns[at]));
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

  void add_sample(const events::Measurement& measurement) {
    const auto kernel = kernel_of_site_.find(measurement.site);
    if (kernel == kernel_of_site_.end()) return;
    // A lead-in's counters serve only until there are others.
    if (measurement.sample.first_launch && lead_ins_[measurement.site] > 0 && measured_[measurement.site] > 1)
      return;
    Sample sample = measurement.sample;
    if (sample.method != Method::imported)
      sample.id = static_cast<std::uint64_t>(&measurement - record_.measurements.data());
    const SiteRecord& site = record_.sites.at(measurement.site);
    sample.range = range(site.range);
    sample.context = context(site.context);
    for (std::size_t index = 0; index < measurement.values.size(); ++index) {
      if (std::isfinite(measurement.values[index]))
        sample.metrics[(*measurement.names)[index]] = measurement.values[index];
    }
    Kernel& owner = merger_.profile().kernels[kernel->second];
    // An export has no other time, and this lets the time of a range be that of its own launches.
    if (const auto duration = sample.metrics.find(kDuration);
        sample.method == Method::imported && duration != sample.metrics.end() && duration->second >= 0) {
      const double total_ns = std::min(duration->second * static_cast<double>(sample.launches), kLargestNs);
      owner.usage.push_back(
          {process_, sample.range, 0, sample.launches, static_cast<std::uint64_t>(total_ns), sample.context});
      owner.usage.back().bands.add(duration->second, sample.launches);
    }
    owner.samples.push_back(std::move(sample));
  }

  const ProcessBuilder& builder_;
  const ProcessRecord& record_;
  ProfileMerger& merger_;
  WorkByDevice& work_;
  std::size_t process_;
  std::map<std::uint32_t, std::size_t> devices_;
  Observers observers_;
  Indices ranges_;
  Indices frames_;
  std::unordered_map<events::Id, std::uint64_t> variants_;
  std::map<std::uint32_t, std::set<std::uint32_t>> sites_by_kernel_;
  std::map<std::uint32_t, std::string> graph_names_ = graph_names(record_);
  std::map<std::uint32_t, double> nodes_ns_by_graph_;  // Only graphs with a node in scope.
  // By site.
  std::map<std::uint32_t, std::size_t> measured_;
  std::set<std::uint32_t> measured_first_;
  std::unordered_map<std::uint32_t, std::uint64_t> lead_ins_;
  std::unordered_map<std::uint32_t, std::uint64_t> idle_before_;
  std::unordered_map<std::uint32_t, std::size_t> kernel_of_site_;
};

Profile assemble(std::span<const ProcessBuilder* const> processes, const LaunchFilter& filter) {
  ProfileMerger merger;
  Profile& profile = merger.profile();
  WorkByDevice work;
  for (const ProcessBuilder* process : processes) {
    const ProcessRecord& record = process->record();
    if (record.process || !record.sites.empty()) ProcessAssembler(*process, merger, work).assemble();
    for (const Note& note : record.notes) merger.add_note(note);
  }
  // Captures come first, so their figures are never labelled as imported.
  if (!processes.empty()) profile.source = processes.front()->record().source;
  if (!processes.empty() && processes.back()->record().source != profile.source)
    merger.add_note({"mixed-sources", "This report merges lightgap's own captures with exported results."});
  for (auto& [device, done] : work) {
    if (done.timelines.empty()) continue;
    combine_timelines(done.timelines, done.activity);
    done.activity.span_ns += done.measured_ns;
    done.activity.busy_ns += done.measured_ns;
    if (!done.activity.idle_known) done.activity.span_ns = done.activity.busy_ns;
    profile.devices[device].activity = done.activity;
  }
  filter.steps ? narrow_to_steps(profile, *filter.steps) : set_warm_up_apart(profile);
  if (filter.is_set()) {
    merger.add_note(profile.kernels.empty() ? Note{"filtered",
                                                   "The filters of this report leave no launch. Without "
                                                   "them, it lists the ranges and GPUs that there are."}
                                            : Note{"filtered",
                                                   "Kernels and ranges are those that this report's filters "
                                                   "leave. A step's time and a GPU's are of all launches."});
  }
  for (Kernel& kernel : profile.kernels) {
    join_usage(kernel);
    const std::optional<Activity>& activity = profile.devices[kernel.device].activity;
    if (activity && !activity->idle_known) kernel.idle_before_ns = 0;
  }
  std::stable_sort(profile.spans.begin(), profile.spans.end(),
                   [](const Span& left, const Span& right) { return left.start_ns < right.start_ns; });
  return std::move(profile);
}

}  // namespace lightgap
