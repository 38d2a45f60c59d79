#include "collector/formats/lgap/stream_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "collector/formats/lgap/call_frames.hpp"
#include "schema/error.hpp"
#include "schema/frame.hpp"
#include "schema/limits.hpp"
#include "schema/sample_columns.hpp"
#include "schema/timing_columns.hpp"

namespace lightgap {
namespace {

// Limits on what agents do not bound themselves, for one stream, and far above real use.
constexpr std::uint32_t kDevices = 1024;
constexpr std::uint32_t kMetricSets = 65536;
constexpr std::uint32_t kListEntries = 65536;
constexpr std::size_t kMetricNameBytes = 512;
constexpr std::size_t kMetricValues = 4U << 20U;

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

// A skip or a count leaves one unbroken stretch of launches. Any other filter leaves holes.
bool leaves_holes(const std::pair<std::string, std::string>& option) {
  constexpr std::string_view kUnbroken[] = {"launch-skip",
                                            "launch-skip-before-match",
                                            "launch-count",
                                            "kill",
                                            "nvtx",
                                            "kernel-name-base",
                                            "profile-from-start",
                                            "disable-profiler-start-stop",
                                            "target-processes",
                                            "devices"};
  const auto table = option_table();
  const auto known = std::ranges::find(table, option.first, &OptionSpec::name);
  if (option.first == "filter-mode") return option.second == "per-launch-config";
  return known != table.end() && known->group == OptionSpec::Group::selection &&
         std::ranges::count(kUnbroken, option.first) == 0;
}

bool saw_every_launch(const Stream& stream, const Process& process, bool has_unselected) {
  const bool has_pauses = stream.totals && stream.totals->gate_reopened &&
                          (stream.totals->launches_before_gate || has_unselected);
  return !has_pauses && !(has_unselected && std::ranges::any_of(stream.options, leaves_holes)) &&
         !stream.has_gaps() && !stream.may_lack_nodes() &&
         process.lost_timings + process.launches_past_limits == 0;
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
  if (chunk.hasTimings() && sequence < std::exchange(previous_sequence_, sequence)) builder_.rewind();
  read_definitions(chunk);
  for (const SiteCount& count : decode_counts(chunk)) {
    progress_.launches += builder_.set_count(checked_id(count.site, limits::kSites, "a site's id"),
                                             count.launches, count.unselected);
    has_unselected_ = has_unselected_ || count.unselected > 0;
  }
  // Pauses go first, or those at the start of a long chunk would come too late for the timeline.
  for (const auto measurement : chunk.getMeasurements()) read_measurement(measurement);
  if (chunk.hasSamples() || view(chunk.getTotals().getMode()) == name_of(Mode::sample))
    builder_.expect_samples();
  read_range_times(chunk);
  if (chunk.hasTimings()) read_timings(chunk.getTimings());
  for (const auto samples : chunk.getSamples()) {
    within(samples.getDevice(), kDevices, "a device's id");
    builder_.add(decode_samples(samples));
  }
  for (const auto tuning : chunk.getTunings()) read_tuning(tuning);
  for (const auto note : chunk.getNotes())
    builder_.add_note({std::string(view(note.getId())), std::string(view(note.getText()))});
  if (chunk.hasTotals() && sequence >= totals_sequence_) {
    totals_sequence_ = sequence;
    read_totals(chunk.getTotals());
  }
  stream_.ended = stream_.ended || chunk.getLast();
  if (stream_.complete()) builder_.flush();
  describe_process();
}

void StreamReader::describe_process() {
  if (!stream_.process && stream_.record.sites.empty()) return;
  Process process = stream_.process.value_or(Process{});
  const StreamTotals totals = stream_.totals.value_or(StreamTotals{});
  process.stream = stream_.id;
  process.mode = totals.mode;
  process.wall_ns = totals.wall_ns;
  process.pause_ns = totals.pause_ns;
  process.longest_pause_ns = totals.longest_pause_ns;
  process.lost_timings = totals.dropped_by_cupti + totals.dropped_by_queue + totals.without_timestamps;
  process.launches_past_limits = totals.launches_past_limits;
  if (totals.peak_device_bytes > 0) process.peak_device_bytes = totals.peak_device_bytes;
  process.complete = stream_.complete() && !stream_.may_lack_nodes();
  process.saw_every_launch = saw_every_launch(stream_, process, has_unselected_);
  process.options = stream_.options;
  builder_.describe(std::move(process));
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
  if (chunk.hasProcess()) {
    stream_.process = read_process(chunk.getProcess());
    stream_.cupti_path = view(chunk.getProcess().getCuptiPath());
    stream_.options = read_options(chunk.getProcess());
  }
  for (const auto device : chunk.getDevices()) builder_.define(device.getId(), read_device(device));
  for (const auto kernel : chunk.getKernels()) read_kernel(kernel);
  for (const auto range : chunk.getRanges()) read_range(range);
  for (const auto frame : chunk.getCallFrames())
    builder_.define(checked_id(frame.getId(), limits::kCallFrames, "a caller's id"), read_call_frame(frame));
  for (const auto in : chunk.getSites()) {
    if (in.getAfterStop())
      stream_.sites_after_stop.insert(checked_id(in.getId(), limits::kSites, "a site's id"));
    builder_.define(checked_id(in.getId(), limits::kSites, "a site's id"),
                    events::Site{.work = in.getKernel(),
                                 .range = in.getRange(),
                                 .burst = in.getBurst(),
                                 .graph = in.getGraph(),
                                 .context = in.getCallFrame()});
  }
  for (const auto set : chunk.getMetricSets()) read_metric_set(set);
}

void StreamReader::read_kernel(wire::Kernel::Reader in) {
  within(in.getSymbol().size(), limits::kKernelNameBytes, "the length of a kernel's name");
  within(in.getDevice(), kDevices, "a device's id");
  events::Work entry{.function = in.getFunction()};
  Kernel& kernel = entry.kernel;
  kernel.mangled = view(in.getSymbol());
  kernel.device = in.getDevice();
  kernel.grid = read_dimensions(in.getGrid());
  kernel.block = read_dimensions(in.getBlock());
  kernel.dynamic_shared_bytes = in.getDynamicSharedBytes();
  switch (in.getKind()) {
    case wire::Kernel::Kind::COMMUNICATION: kernel.kind = Kernel::Kind::communication; break;
    case wire::Kernel::Kind::GRAPH: kernel.kind = Kernel::Kind::graph; break;
    case wire::Kernel::Kind::COPY: entry.kind = Span::Kind::copy; break;
    case wire::Kernel::Kind::MEMSET: entry.kind = Span::Kind::memset; break;
    default: break;
  }
  if (in.hasResources()) {
    const auto resources = in.getResources();
    kernel.registers_per_thread = resources.getRegistersPerThread();
    kernel.static_shared_bytes = resources.getStaticSharedBytes();
    kernel.local_bytes_per_thread = resources.getLocalBytesPerThread();
    kernel.shared_config_bytes = resources.getSharedConfigBytes();
  }
  builder_.define(checked_id(in.getId(), limits::kKernels, "a kernel's id"), std::move(entry));
}

void StreamReader::read_range(wire::Range::Reader in) {
  within(std::max(in.getName().size(), in.getDomain().size()), limits::kRangeNameBytes,
         "the length of a range's name");
  const std::uint32_t id = checked_id(in.getId(), limits::kRanges, "a range's id");
  // Start/end and push/pop ranges may each reach the limit.
  within(stream_.record.path_of(in.getParent()).size() + 1, 2 * limits::kRangeDepth, "a range's depth");
  builder_.define(id, Range{in.getParent(), std::string(view(in.getName())),
                            std::string(view(in.getDomain())), in.getStartEnd()});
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

void StreamReader::read_range_times(wire::Chunk::Reader chunk) {
  within(chunk.getRangeTimes().size(), limits::kRanges, "the number of ranges' times");
  for (const auto time : chunk.getRangeTimes())
    builder_.set_range_time(time.getRange(), {time.getEntries(), time.getWallNs()});
  const auto entries = chunk.getLongEntries();
  const auto [ranges, ends, durations] =
      std::tuple(entries.getRanges(), entries.getEndsUs(), entries.getDurationsUs());
  const unsigned count = within(std::min({ranges.size(), ends.size(), durations.size()}),
                                4 * limits::kRowsPerChunk, "the number of ranges' entries");
  std::uint64_t end_ns = entries.getBaseNs();
  for (unsigned at = 0; at < count; ++at) {
    end_ns += static_cast<std::uint64_t>(std::int64_t{ends[at]} * 1000);
    builder_.add(events::HostInterval{
        .start_ns = end_ns - std::uint64_t{durations[at]} * 1000, .end_ns = end_ns, .range = ranges[at]});
  }
}

void StreamReader::read_timings(wire::Timings::Reader in) {
  // Through an array, since copying what was just stored field by field stalls the processor.
  std::array<events::Operation, kTimingsAtOnce> operations;
  decode_timings(in, [&](std::span<const Timing> rows) {
    for (std::size_t at = 0; at < rows.size(); ++at) {
      const Timing& row = rows[at];
      graph_launches_ += row.begins_graph ? 1 : 0;
      operations[at] = {.start_ns = row.start_ns,
                        .duration_ns = row.duration_ns,
                        .site = row.site,
                        .stream = row.stream,
                        .graph_launch = graph_launches_,
                        .measured = row.measured,
                        .ranges_opened = row.ranges_opened,
                        .after_sync = row.after_sync};
    }
    builder_.add(std::span(operations).first(rows.size()));
  });
}

void StreamReader::read_measurement(wire::Measurement::Reader in) {
  const auto set = metric_sets_.find(in.getMetricSet());
  const auto values = in.getValues();
  if (set == metric_sets_.end() || values_kept_ + values.size() > kMetricValues)
    return builder_.add_unusable();
  events::Measurement measurement{.site = in.getSite(),
                                  .names = set->second,
                                  .pause_start_ns = in.getAtNs(),
                                  .pause_ns = in.getPauseNs()};
  for (const double value : values) measurement.values.push_back(value);
  measurement.sample.method =
      in.getMethod() == wire::Measurement::Method::LIVE ? Method::live : Method::replay;
  measurement.sample.passes = std::max(in.getPasses(), 1U);
  measurement.sample.first_launch = in.getFirstLaunch();
  measurement.sample.graph_node = in.getGraphNode();
  if (!builder_.add(std::move(measurement))) return;
  // Charged for its own size too, so that measurements with few values are bounded as well.
  values_kept_ += values.size() + sizeof(events::Measurement) / sizeof(double);
  ++progress_.measured;
}

void StreamReader::read_tuning(wire::Tuning::Reader in) {
  if (in.getWithdrawn()) return builder_.withdraw_tuning(in.getBurst());
  within(in.getLeadInSites().size(), kListEntries, "the number of lead-in sites");
  within(stream_.record.lead_ins_by_tuned_burst.size(), limits::kSites, "the number of tunings");
  std::vector<events::Id> lead_ins;
  for (const std::uint32_t site : in.getLeadInSites()) lead_ins.push_back(site);
  builder_.add_tuning(in.getBurst(), std::move(lead_ins));
}

void StreamReader::read_totals(wire::Totals::Reader in) {
  stream_.totals = {.mode = std::string(view(in.getMode())),
                    .wall_ns = in.getWallNs(),
                    .pause_ns = in.getPauseNs(),
                    .longest_pause_ns = in.getLongestPauseNs(),
                    .gate_opened = in.getGateOpened(),
                    .gate_reopened = in.getGateReopened(),
                    .launches_before_gate = in.getLaunchesBeforeGate(),
                    .dropped_by_cupti = in.getDroppedByCupti(),
                    .dropped_by_queue = in.getDroppedByQueue(),
                    .without_timestamps = in.getWithoutTimestamps(),
                    .unjoined = in.getUnjoined(),
                    .launches_past_limits = in.getLaunchesPastLimits(),
                    .peak_device_bytes = in.getPeakDeviceBytes()};
}

}  // namespace lightgap
