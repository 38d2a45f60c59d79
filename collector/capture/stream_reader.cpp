#include "collector/capture/stream_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "schema/error.hpp"
#include "schema/frame.hpp"
#include "schema/limits.hpp"
#include "schema/timing_columns.hpp"

namespace lightgap {
namespace {

// Limits on what agents do not bound themselves, for one stream, and far above real use.
constexpr std::uint32_t kDevices = 1024;
constexpr std::uint32_t kMetricSets = 65536;
constexpr std::uint32_t kListEntries = 65536;
constexpr std::size_t kMetricNameBytes = 512;
constexpr std::size_t kMetricValues = 4U << 20U;
constexpr std::size_t kNotes = 1024;
constexpr std::uint64_t kLongestOperationNs = std::uint64_t{1} << 50U;  // 13 days.

// A site has few lead-ins: one for each round of tuning that its kernel took part in.
constexpr std::uint64_t kRevocableLaunches = 16;

template <typename Number>
Number within(Number value, std::uint64_t limit, std::string_view what) {
  if (value > limit)
    throw Error(fmt::format("a frame is damaged ({} is {}, and the limit is {})", what, value, limit));
  return value;
}

std::uint32_t checked_id(std::uint32_t id, std::uint32_t limit, std::string_view what) {
  if (id == 0) throw Error(fmt::format("a frame is damaged ({} is 0)", what));
  return within(id, limit, what);
}

std::optional<Dimensions> read_dimensions(capnp::List<std::uint32_t>::Reader in) {
  if (in.size() != Dimensions().size()) return std::nullopt;
  return Dimensions{in[0], in[1], in[2]};
}

OptionList read_options(wire::Process::Reader in) {
  within(in.getOptions().size(), kListEntries, "the number of options");
  OptionList options;
  for (const auto option : in.getOptions())
    options.emplace_back(view(option.getKey()), view(option.getValue()));
  return options;
}

}  // namespace

Process read_process(wire::Process::Reader in) {
  Process process;
  process.pid = in.getPid();
  process.host = view(in.getHost());
  process.command = view(in.getCommand());
  if (in.getRank() >= 0) process.rank = in.getRank();
  process.job = view(in.getJob());
  process.cupti_version = in.getCuptiVersion();
  process.driver_version = in.getDriverVersion();
  process.started_ns = in.getStartedNs();
  for (const auto& [name, value] : read_options(in)) {
    const std::size_t equals = value.find('=');
    if (name == "label" && equals != std::string::npos)
      process.labels[value.substr(0, equals)] = value.substr(equals + 1);
  }
  return process;
}

Device read_device(wire::Device::Reader in) {
  Device device;
  device.name = view(in.getName());
  device.uuid = view(in.getUuid());
  device.chip = view(in.getChip());
  device.ordinal = within(in.getId(), kDevices, "a device's id");
  for (const auto attribute : in.getAttributes()) {
    if (std::isfinite(attribute.getValue()))
      device.attributes.emplace(view(attribute.getName()), attribute.getValue());
  }
  return device;
}

void StreamReader::add(wire::Chunk::Reader chunk) {
  const std::uint64_t sequence = chunk.getSequence();
  if (!is_new(sequence)) return;
  // Going back means that an earlier file of this stream was given after a later one.
  if (chunk.hasTimings() && sequence < std::exchange(previous_sequence_, sequence)) {
    finish_timelines();
    open_timelines_.clear();
    destinations_.clear();
  }
  stream_.id = chunk.getStream();
  read_definitions(chunk);
  read_counts(chunk.getCounts());
  if (chunk.hasTimings()) read_timings(chunk.getTimings());
  for (const auto measurement : chunk.getMeasurements()) read_measurement(measurement);
  for (const auto& [device, timeline] : open_timelines_) timeline->end_batch();
  for (const auto tuning : chunk.getTunings()) read_tuning(tuning);
  for (const auto note : chunk.getNotes()) read_note(note);
  if (chunk.hasTotals() && sequence >= totals_sequence_) {
    totals_sequence_ = sequence;
    read_totals(chunk.getTotals());
  }
  stream_.ended = stream_.ended || chunk.getLast();
  if (stream_.ended && !stream_.has_gaps()) finish_timelines();
}

bool StreamReader::is_new(std::uint64_t sequence) {
  auto run = seen_runs_.upper_bound(sequence);
  const bool has_earlier = run != seen_runs_.begin();
  if (has_earlier && sequence <= (--run)->second) return false;
  seen_runs_[has_earlier && sequence == run->second + 1 ? run->first : sequence] = sequence;
  ++stream_.chunks;
  stream_.highest_sequence = std::max(stream_.highest_sequence, sequence);
  return true;
}

void StreamReader::read_definitions(wire::Chunk::Reader chunk) {
  if (chunk.getKernels().size() > 0 || chunk.getSites().size() > 0) destinations_.clear();
  if (chunk.hasProcess()) {
    stream_.process = read_process(chunk.getProcess());
    stream_.cupti_path = view(chunk.getProcess().getCuptiPath());
    stream_.options = read_options(chunk.getProcess());
  }
  for (const auto device : chunk.getDevices()) stream_.devices[device.getId()] = read_device(device);
  for (const auto kernel : chunk.getKernels()) read_kernel(kernel);
  for (const auto range : chunk.getRanges()) read_range(range);
  for (const auto in : chunk.getSites()) {
    Site& site = stream_.sites[checked_id(in.getId(), limits::kSites, "a site's id")];
    site.kernel = in.getKernel();
    site.range = in.getRange();
    site.burst = in.getBurst();
    site.graph = in.getGraph();
  }
  for (const auto set : chunk.getMetricSets()) read_metric_set(set);
}

void StreamReader::read_kernel(wire::Kernel::Reader in) {
  within(in.getSymbol().size(), limits::kKernelNameBytes, "the length of a kernel's name");
  within(in.getDevice(), kDevices, "a device's id");
  StreamKernel& entry = stream_.kernels[checked_id(in.getId(), limits::kKernels, "a kernel's id")];
  Kernel& kernel = entry.kernel;
  kernel.mangled = view(in.getSymbol());
  kernel.device = in.getDevice();
  kernel.grid = read_dimensions(in.getGrid());
  kernel.block = read_dimensions(in.getBlock());
  kernel.dynamic_shared_bytes = in.getDynamicSharedBytes();
  switch (in.getKind()) {
    case wire::Kernel::Kind::COMMUNICATION: kernel.kind = Kernel::Kind::communication; break;
    case wire::Kernel::Kind::GRAPH: kernel.kind = Kernel::Kind::graph; break;
    case wire::Kernel::Kind::COPY: entry.operation = Span::Kind::copy; break;
    case wire::Kernel::Kind::MEMSET: entry.operation = Span::Kind::memset; break;
    default: break;
  }
  if (!in.hasResources()) return;
  const auto resources = in.getResources();
  kernel.registers_per_thread = resources.getRegistersPerThread();
  kernel.static_shared_bytes = resources.getStaticSharedBytes();
  kernel.local_bytes_per_thread = resources.getLocalBytesPerThread();
  kernel.shared_config_bytes = resources.getSharedConfigBytes();
}

// A range keeps its first definition and hangs only from a known parent, so there can be no cycle.
void StreamReader::read_range(wire::Range::Reader in) {
  within(std::max(in.getName().size(), in.getDomain().size()), limits::kRangeNameBytes,
         "the length of a range's name");
  const std::uint32_t id = checked_id(in.getId(), limits::kRanges, "a range's id");
  const std::uint32_t parent = stream_.ranges.contains(in.getParent()) ? in.getParent() : 0;
  // Start/end and push/pop ranges may each reach the limit.
  within(path_of(stream_, parent).size() + 1, 2 * limits::kRangeDepth, "a range's depth");
  stream_.ranges.emplace(id, Range{parent, std::string(view(in.getName())), std::string(view(in.getDomain())),
                                   in.getStartEnd()});
}

void StreamReader::read_metric_set(wire::MetricSet::Reader in) {
  within(in.getNames().size(), kListEntries, "the size of a metric set");
  auto names = std::make_shared<std::vector<std::string>>();
  for (const auto name : in.getNames()) {
    within(name.size(), kMetricNameBytes, "the length of a metric's name");
    names->emplace_back(view(name));
  }
  metric_sets_[checked_id(in.getId(), kMetricSets, "a metric set's id")] = std::move(names);
}

// Running totals only grow, so the largest is the latest whatever the order of the chunks.
void StreamReader::read_counts(capnp::List<wire::Count>::Reader counts) {
  for (const auto count : counts) {
    const std::uint32_t id = checked_id(count.getSite(), limits::kSites, "a site's id");
    const bool is_cached = id < destinations_.size() && destinations_[id].site != nullptr;
    Site& site = is_cached ? *destinations_[id].site : stream_.sites[id];
    const std::uint64_t launches = std::max(site.counted, count.getLaunches());
    progress_.launches += launches - std::exchange(site.counted, launches);
    site.unselected = std::max(site.unselected, count.getUnselected());
  }
}

void StreamReader::read_timings(wire::Timings::Reader in) {
  decode_timings(in, rows_);
  for (const Timing& row : rows_) {
    const auto [site, kernel, timeline, account] = destination_of(row.site);
    if (kernel == nullptr || row.duration_ns > kLongestOperationNs) {
      ++stream_.unusable_records;
      continue;
    }
    ++site->traced;
    if (keep_rows_) stream_.rows.push_back(row);
    if (row.measured) {
      // Its record covers every pass, so only its start is the program's own.
      timeline->add(row.start_ns, 0, account);
      timeline->add(row.start_ns, row.duration_ns, Timeline::kPause);
      continue;
    }
    timeline->add(row.start_ns, row.duration_ns, account);
    ++site->timed;
    site->timed_ns += row.duration_ns;
    if (site->burst == 0 && site->timed <= kRevocableLaunches) {
      site->earliest_ns.push_back(row.duration_ns);
    } else {
      (site->burst != 0 ? site->in_burst : kernel->kernel.durations).add(row.duration_ns);
    }
  }
}

void StreamReader::read_measurement(wire::Measurement::Reader in) {
  const auto [site, kernel, timeline, account] = look_up(in.getSite());
  const auto set = metric_sets_.find(in.getMetricSet());
  const auto values = in.getValues();
  if (kernel == nullptr || set == metric_sets_.end() || set->second->size() != values.size() ||
      values_kept_ + values.size() > kMetricValues) {
    ++stream_.unusable_records;
    return;
  }
  // Charged for its own size too, so that measurements with few values are bounded as well.
  values_kept_ += values.size() + sizeof(Measurement) / sizeof(double);
  ++progress_.measured;
  Measurement& measurement = stream_.measurements.emplace_back();
  measurement.site = in.getSite();
  measurement.names = set->second;
  for (const double value : values) measurement.values.push_back(value);
  measurement.sample.method =
      in.getMethod() == wire::Measurement::Method::LIVE ? Method::live : Method::replay;
  measurement.sample.passes = std::max(in.getPasses(), 1U);
  measurement.sample.first_launch = in.getFirstLaunch();
  measurement.sample.graph_node = in.getGraphNode();
  if (in.getPauseNs() > 0) timeline->add(in.getAtNs(), in.getPauseNs(), Timeline::kPause);
}

void StreamReader::read_tuning(wire::Tuning::Reader in) {
  within(in.getLeadInSites().size(), kListEntries, "the number of lead-in sites");
  within(stream_.lead_ins_by_tuned_burst.size(), limits::kSites, "the number of tunings");
  auto& lead_ins = stream_.lead_ins_by_tuned_burst[in.getBurst()];
  if (in.getLeadInSites().size() < lead_ins.size()) return;
  lead_ins.clear();
  for (const std::uint32_t site : in.getLeadInSites()) lead_ins.push_back(site);
}

void StreamReader::read_note(wire::Note::Reader in) {
  if (stream_.notes.size() < kNotes) {
    stream_.notes.push_back({std::string(view(in.getId())), std::string(view(in.getText()))});
  }
}

void StreamReader::read_totals(wire::Totals::Reader in) {
  stream_.totals = {.mode = std::string(view(in.getMode())),
                    .wall_ns = in.getWallNs(),
                    .pause_ns = in.getPauseNs(),
                    .longest_pause_ns = in.getLongestPauseNs(),
                    .gate_opened = in.getGateOpened(),
                    .launches_before_gate = in.getLaunchesBeforeGate(),
                    .dropped_by_cupti = in.getDroppedByCupti(),
                    .dropped_by_queue = in.getDroppedByQueue(),
                    .without_timestamps = in.getWithoutTimestamps(),
                    .launches_past_limits = in.getLaunchesPastLimits(),
                    .peak_device_bytes = in.getPeakDeviceBytes()};
}

inline StreamReader::Destination StreamReader::destination_of(std::uint32_t site) {
  if (site >= destinations_.size()) {
    if (site > stream_.sites.size()) return look_up(site);
    destinations_.resize(site + 1);
  }
  if (destinations_[site].kernel == nullptr) destinations_[site] = look_up(site);
  return destinations_[site];
}

StreamReader::Destination StreamReader::look_up(std::uint32_t site) {
  const auto found = stream_.sites.find(site);
  if (found == stream_.sites.end()) return {};
  const auto kernel = stream_.kernels.find(found->second.kernel);
  if (kernel == stream_.kernels.end()) return {};
  const auto device = static_cast<std::uint32_t>(kernel->second.kernel.device);
  Timeline*& timeline = open_timelines_[device];
  if (timeline == nullptr) timeline = &stream_.timelines.emplace_back(device, Timeline()).second;
  return {&found->second, &kernel->second, timeline, timeline->account_of(site)};
}

void StreamReader::finish_timelines() {
  for (const auto& [device, timeline] : open_timelines_) timeline->finish();
}

}  // namespace lightgap
