#include "agent/record/recording.hpp"

#include <fmt/core.h>
#include <sys/random.h>

#include <algorithm>
#include <numeric>

#include "agent/record/chunk.hpp"
#include "agent/support/clock.hpp"

namespace lightgap::agent {
namespace {

constexpr std::uint64_t kHeartbeatNs = 1000 * kMillisecond;

// These keep a chunk within the frame limit even if every name is as long as it may be.
constexpr std::size_t kKernelsPerChunk = 256;
constexpr std::size_t kRangesPerChunk = 4096;
constexpr std::size_t kCallFramesPerChunk = 256;
constexpr std::size_t kSitesPerChunk = 65536;
constexpr std::size_t kMeasurementsPerChunk = 256;
constexpr std::size_t kSampleBatchesPerChunk = 2;

std::uint64_t new_stream_id() {
  std::uint64_t random = 0;
  [[maybe_unused]] const auto filled = getrandom(&random, sizeof random, GRND_NONBLOCK);
  return random ^ mix(epoch_ns(), steady_ns());
}

// Removes and returns the first items.
template <typename Item>
std::span<const Item> take_front(std::span<const Item>& items, std::size_t most) {
  const auto taken = items.first(std::min(most, items.size()));
  items = items.subspan(taken.size());
  return taken;
}

void append_ids(std::vector<std::uint32_t>& ids, std::uint32_t after, std::uint32_t last) {
  for (std::uint32_t id = after + 1; id <= last; ++id) ids.push_back(id);
}

}  // namespace

struct Recording::Backlog {
  bool with_process = false;
  bool last = false;
  std::vector<std::uint32_t> devices, kernels, ranges, call_frames, sites;
  std::vector<SiteCount> counts;
  std::vector<std::pair<const CounterConfig*, std::uint32_t>> metric_sets;
  std::span<const std::pair<std::string, std::string>> notes;
  const Journal::Entries* entries = nullptr;
  std::vector<SampleBatch> samples;
  const RangeLog::News* range_news = nullptr;
};

Recording::Recording(const Options& options, ProcessInfo info)
    : process(std::move(info)),
      selector(options),
      catalogue(selector, options.filter_mode),
      stream_(new_stream_id()),
      began_ns_(steady_ns()) {}

void Recording::restart_clock() {
  const std::lock_guard lock(writing_);
  began_ns_ = steady_ns();
}

void Recording::gather_definitions(Backlog& backlog, Catalogue::Sizes from, Catalogue::Sizes to) const {
  append_ids(backlog.kernels, from.kernels, to.kernels);
  append_ids(backlog.ranges, from.ranges, to.ranges);
  append_ids(backlog.call_frames, from.call_frames, to.call_frames);
  append_ids(backlog.sites, from.sites, to.sites);
}

void Recording::gather_counts(Backlog& backlog, bool all) {
  counts_sent_.resize(defined_.sites + 1);
  for (std::uint32_t id = 1; id <= defined_.sites; ++id) {
    const Site& site = catalogue.site_at(id);
    const SiteCount count{id, site.launches, site.unselected};
    const std::uint64_t sum = count.launches + count.unselected;
    if (sum != (all ? 0 : counts_sent_[id])) backlog.counts.push_back(count);
    if (!all) counts_sent_[id] = sum;
  }
}

std::vector<std::string> Recording::take_frames(bool last) {
  const std::lock_guard lock(writing_);
  if (catalogue.ranges_overflowed()) {
    journal.note(
        "range-limit",
        fmt::format("The program reached a limit on NVTX ranges ({} distinct ones, {} open at once), so some "
                    "launches may be listed under an outer range, or none. Keep step and request numbers out "
                    "of range names, and close every range.",
                    limits::kRanges, limits::kRangeDepth));
  }
  for (auto& [id, text] : catalogue.call_frames.notes()) journal.note(id, std::move(text));
  if (catalogue.has_folded_ranges()) {
    journal.note("ranges-folded",
                 "Thousands of NVTX ranges differ only in a number or an id, so the later ones share a row, "
                 "with * in its name.");
  }
  if (catalogue.has_folded_shapes()) {
    journal.note("shapes-folded",
                 "A kernel has so many launch shapes that the later ones share a row with no grid. They are "
                 "counted and timed, but not measured.");
  }
  // The entries come first, so that whatever they refer to is within the sizes.
  journal.take(entries_);
  const RangeLog::News range_news = range_log.take();
  std::vector<std::uint32_t> changed_frames = catalogue.call_frames.add_origins();
  std::erase_if(changed_frames, [&](std::uint32_t id) { return id > defined_.call_frames; });
  const Catalogue::Sizes sizes = catalogue.sizes();
  const bool has_new_rank = title_watch_.is_due(retitled_.command, last) && follow_title(retitled_);
  Backlog backlog{.with_process = sequence_ == 0 || has_new_rank,
                  .last = last,
                  .call_frames = std::move(changed_frames),
                  .notes = entries_.notes,
                  .entries = &entries_,
                  .range_news = &range_news};

  std::erase_if(without_resources_, [&](std::uint32_t id) {
    const bool arrived = catalogue.kernel_at(id).has_resources;
    if (arrived) backlog.kernels.push_back(id);
    return arrived;
  });
  for (std::uint32_t id = defined_.kernels + 1; id <= sizes.kernels; ++id) {
    const Kernel& kernel = catalogue.kernel_at(id);
    if (!kernel.has_resources) without_resources_.push_back(id);
    if (chips_sent_.try_emplace(kernel.device).second) backlog.devices.push_back(kernel.device);
  }
  for (auto& [device, chip] : chips_sent_) {
    const bool is_listed = std::count(backlog.devices.begin(), backlog.devices.end(), device) != 0;
    const std::string was = std::exchange(chip, catalogue.device(device).chip);
    if (was != chip && !is_listed) backlog.devices.push_back(device);
  }
  gather_definitions(backlog, std::exchange(defined_, sizes), sizes);
  gather_counts(backlog, last);
  for (const Measurement& measurement : entries_.measurements) {
    const auto [set, is_new] = metric_sets_.try_emplace(measurement.config, metric_sets_.size() + 1);
    if (is_new) backlog.metric_sets.emplace_back(*set);
  }
  notes_sent_.insert(notes_sent_.end(), entries_.notes.begin(), entries_.notes.end());
  backlog.samples = journal.samples.take();

  const bool is_quiet = range_news.totals.empty() && entries_.empty() && backlog.samples.empty() &&
                        backlog.kernels.empty() && backlog.call_frames.empty() && backlog.sites.empty() &&
                        backlog.counts.empty();
  if (is_quiet && !last && !has_new_rank && sequence_ != 0 && steady_ns() - last_frame_ns_ < kHeartbeatNs)
    return {};
  last_frame_ns_ = steady_ns();
  std::sort(entries_.timings.begin(), entries_.timings.end(),
            [](const Timing& left, const Timing& right) { return left.start_ns < right.start_ns; });
  return encode(backlog);
}

std::vector<std::string> Recording::restate() {
  const std::lock_guard lock(writing_);
  Backlog backlog{
      .with_process = true, .metric_sets = {metric_sets_.begin(), metric_sets_.end()}, .notes = notes_sent_};
  for (const auto& [device, chip] : chips_sent_) backlog.devices.push_back(device);
  gather_definitions(backlog, {}, defined_);
  gather_counts(backlog, true);
  return encode(backlog);
}

std::vector<std::string> Recording::encode(Backlog& backlog) {
  std::span<const std::uint32_t> kernels = backlog.kernels, ranges = backlog.ranges;
  std::span<const std::uint32_t> call_frames = backlog.call_frames, sites = backlog.sites;
  std::span<const Timing> timings;
  std::span<const Measurement> measurements;
  std::span<const SampleBatch> samples = backlog.samples;
  if (backlog.entries != nullptr) {
    timings = backlog.entries->timings;
    measurements = backlog.entries->measurements;
  }
  std::vector<std::string> frames;
  bool counts_written = false;
  for (bool done = false; !done;) {
    Chunk chunk{.stream = stream_, .sequence = sequence_++, .wall_ns = steady_ns() - began_ns_};
    if (frames.empty()) {
      chunk.process = backlog.with_process ? &retitled_ : nullptr;
      chunk.devices = backlog.devices;
      chunk.metric_sets = backlog.metric_sets;
      chunk.notes = backlog.notes;
    }
    chunk.kernels = take_front(kernels, kKernelsPerChunk);
    chunk.ranges = take_front(ranges, kRangesPerChunk);
    chunk.call_frames = take_front(call_frames, kCallFramesPerChunk);
    const bool sites_are_due = kernels.empty() && ranges.empty() && call_frames.empty();
    if (sites_are_due) chunk.sites = take_front(sites, kSitesPerChunk);
    if (sites_are_due && sites.empty()) {
      if (!std::exchange(counts_written, true)) {
        chunk.counts = backlog.counts;
        if (backlog.entries != nullptr) chunk.tunings = &backlog.entries->tunings;
        chunk.range_news = std::exchange(backlog.range_news, nullptr);
      }
      chunk.timings = take_front(timings, limits::kRowsPerChunk);
      chunk.measurements = take_front(measurements, kMeasurementsPerChunk);
      chunk.samples = take_front(samples, kSampleBatchesPerChunk);
      done = timings.empty() && measurements.empty() && samples.empty();
    }
    chunk.last = done && backlog.last && !journal.totals.is_cut_short;
    frames.push_back(encode_chunk(chunk, *this, metric_sets_));
  }
  return frames;
}

}  // namespace lightgap::agent
