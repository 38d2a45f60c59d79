#include "collector/build/builder.hpp"

#include <algorithm>
#include <utility>

#include "collector/build/assemble.hpp"
#include "collector/build/sample_observer.hpp"
#include "collector/build/span_keeper.hpp"

namespace lightgap {
namespace {

using events::Id;

constexpr std::size_t kNotesOfAProcess = 1024;
constexpr std::uint64_t kLongestOperationNs = std::uint64_t{1} << 50U;  // 13 days.

// A site has few lead-ins: one for each round of tuning that its kernel took part in.
constexpr std::uint64_t kRevocableLaunches = 16;

template <typename Ids, typename Definition>
Id intern(ProcessBuilder& builder, Ids& ids, const typename Ids::key_type& key,
          const Definition& definition) {
  const auto [entry, is_new] = ids.try_emplace(key, ids.size() + 1);
  if (is_new) builder.define(entry->second, definition);
  return entry->second;
}

// An entry keeps its first definition and hangs only from a known parent, so there can be no cycle.
template <typename Tree, typename Entry>
void add_to_tree(Tree& tree, Id id, Entry entry) {
  if (!tree.contains(static_cast<Id>(entry.parent))) entry.parent = 0;
  if (id != 0) tree.emplace(id, std::move(entry));
}

void add_duration(std::uint64_t duration_ns, Durations& durations, SiteRecord& site) {
  durations.add(duration_ns);
  site.bands.add(static_cast<double>(static_cast<std::int64_t>(duration_ns)));
}

// An order that does not depend on which file or connection came first.
bool comes_first(const ProcessBuilder* left, const ProcessBuilder* right) {
  const auto key = [](const ProcessRecord& record) {
    const auto& process = record.process;
    return std::tuple(record.source == Source::imported, process ? process->rank : std::nullopt,
                      process ? process->started_ns : 0, process ? process->stream : 0);
  };
  return key(left->record()) < key(right->record());
}

}  // namespace

std::vector<Id> ProcessRecord::path_of(Id range) const {
  std::vector<Id> path;
  for (auto at = ranges.find(range); at != ranges.end(); at = ranges.find(at->second.parent))
    path.insert(path.begin(), at->first);
  return path;
}

ProcessBuilder::ProcessBuilder(Source source, const BuildOptions& options)
    : record_{.source = source},
      filter_(options.filter, record_),
      observers_(make_observers(record_, options)) {
  if (options.keep_spans) observers_.push_back(make_span_keeper(options, filter_));
}

void ProcessBuilder::add_note(Note note) {
  if (record_.notes.size() < kNotesOfAProcess) record_.notes.push_back(std::move(note));
}

void ProcessBuilder::define(Id id, events::Work work) {
  if (record_.work.contains(id)) destinations_.clear();
  events::Work& known = record_.work[id];
  work.kernel.durations = std::move(known.kernel.durations);
  known = std::move(work);
}

void ProcessBuilder::define(Id id, Range range) { add_to_tree(record_.ranges, id, std::move(range)); }

void ProcessBuilder::define(Id id, CallFrame frame) {
  if (const auto known = record_.frames.find(id); known != record_.frames.end() && frame.compiled_from != 0)
    known->second.compiled_from = frame.compiled_from;
  add_to_tree(record_.frames, id, std::move(frame));
}

void ProcessBuilder::define(Id id, const events::Site& site) {
  if (id < destinations_.size()) destinations_[id] = {};
  static_cast<events::Site&>(record_.sites[id]) = site;
}

Id ProcessBuilder::id_of(const Device& device) {
  const Id id = intern(*this, device_ids_, {device.name, device.uuid, device.ordinal}, device);
  record_.devices[id].attributes.insert(device.attributes.begin(), device.attributes.end());
  return id;
}

Id ProcessBuilder::id_of(const events::Work& work) {
  const Id id =
      intern(*this, work_ids_, {identity_of(work.kernel), work.kind, work.kernel.registers_per_thread}, work);
  fill_in_resources(record_.work[id].kernel, work.kernel);
  return id;
}

Id ProcessBuilder::id_of(const Range& range) { return intern(*this, range_ids_, range, range); }
Id ProcessBuilder::id_of(const CallFrame& frame) { return intern(*this, frame_ids_, frame, frame); }
Id ProcessBuilder::id_of(const events::Site& site) { return intern(*this, site_ids_, site, site); }

// Running totals only grow, so the largest is the latest whatever the order in which they come.
std::uint64_t ProcessBuilder::set_count(Id id, std::uint64_t launches, std::uint64_t unselected) {
  const bool is_cached = id < destinations_.size() && destinations_[id].site != nullptr;
  SiteRecord& site = is_cached ? *destinations_[id].site : record_.sites[id];
  site.unselected = std::max(site.unselected, unselected);
  launches = std::max(site.counted, launches);
  return launches - std::exchange(site.counted, launches);
}

void ProcessBuilder::set_range_time(Id range, RangeTime time) {
  if (!record_.ranges.contains(range)) return add_unusable();
  RangeTime& known = record_.range_times[range];
  known = {std::max(known.entries, time.entries), std::max(known.wall_ns, time.wall_ns)};
}

ProcessBuilder::Destination& ProcessBuilder::destination_of(Id site) {
  if (site < destinations_.size() && destinations_[site].work != nullptr) return destinations_[site];
  if (site > record_.sites.size()) return uncached_destination_ = look_up(site);
  if (site >= destinations_.size()) destinations_.resize(site + 1);
  return destinations_[site] = look_up(site);
}

ProcessBuilder::Destination ProcessBuilder::look_up(Id id) {
  const auto site = record_.sites.find(id);
  if (site == record_.sites.end()) return {};
  const auto work = record_.work.find(site->second.work);
  if (work == record_.work.end()) return {};
  const auto device = static_cast<Id>(work->second.kernel.device);
  Timeline*& timeline = open_timelines_[device];
  if (timeline == nullptr) timeline = &timelines_.emplace_back(device);
  return {&site->second,
          &work->second,
          timeline,
          nullptr,
          timeline->account_of(id, site->second, work->second),
          filter_.admits(site->second, work->second)};
}

[[gnu::noinline]] void ProcessBuilder::add_with_care(const events::Operation& operation) {
  auto& [site, work, timeline, durations, account, is_admitted] = destination_of(operation.site);
  if (work == nullptr || operation.duration_ns > kLongestOperationNs) return add_unusable();
  ++site->traced;
  timeline->add(operation, account, observers_);
  if (sample_observer_ != nullptr) sample_observer_->add(operation);
  if (operation.measured) return;
  ++site->timed;
  site->timed_ns += operation.duration_ns;
  if (site->burst == 0 && site->timed <= kRevocableLaunches) {
    site->earliest_ns.push_back(operation.duration_ns);
  } else if (is_admitted) {
    durations = site->burst != 0 ? &site->in_burst : &work->kernel.durations;
    add_duration(operation.duration_ns, *durations, *site);
  }
}

[[gnu::flatten]] void ProcessBuilder::add(std::span<const events::Operation> operations) {
  std::span<const Destination> known = sample_observer_ == nullptr ? destinations_ : std::span<Destination>();
  for (const events::Operation& operation : operations) {
    const std::uint64_t duration_ns = operation.duration_ns;
    if (operation.site >= known.size() || known[operation.site].durations == nullptr || operation.measured ||
        duration_ns > kLongestOperationNs) [[unlikely]] {
      add_with_care(operation);
      if (sample_observer_ == nullptr) known = destinations_;
      continue;
    }
    const Destination& usual = known[operation.site];
    SiteRecord& site = *usual.site;
    ++site.traced;
    usual.timeline->add(operation, usual.account, observers_);
    ++site.timed;
    site.timed_ns += duration_ns;
    add_duration(duration_ns, *usual.durations, site);
  }
}

bool ProcessBuilder::add(events::Measurement measurement) {
  Timeline* timeline = destination_of(measurement.site).timeline;
  if (timeline == nullptr ||
      measurement.values.size() != (measurement.names ? measurement.names->size() : 0)) {
    add_unusable();
    return false;
  }
  if (measurement.pause_ns > 0)
    timeline->add_pause(measurement.pause_start_ns, measurement.pause_ns, observers_);
  record_.measurements.push_back(std::move(measurement));
  return true;
}

void ProcessBuilder::add(const events::HostInterval& interval) {
  const bool lacks_range =
      interval.kind == events::HostInterval::Kind::range && !record_.ranges.contains(interval.range);
  if (lacks_range || interval.end_ns < interval.start_ns) return add_unusable();
  for (const auto& observer : observers_) observer->on_host_interval(interval);
}

void ProcessBuilder::expect_samples() {
  if (sample_observer_ != nullptr) return;
  auto observer = std::make_unique<SampleObserver>(record_);
  sample_observer_ = observer.get();
  observers_.push_back(std::move(observer));
}

void ProcessBuilder::add(const SampleBatch& batch) {
  sample_observer_ != nullptr ? sample_observer_->add(batch) : add_unusable();
}

void ProcessBuilder::add_tuning(Id burst, std::vector<Id> lead_in_sites) {
  std::vector<Id>& known = record_.lead_ins_by_tuned_burst[burst];
  if (lead_in_sites.size() >= known.size()) known = std::move(lead_in_sites);
}

void ProcessBuilder::flush() {
  for (const auto& [device, timeline] : open_timelines_) timeline->finish(observers_);
  if (sample_observer_ != nullptr) sample_observer_->flush();
}

void ProcessBuilder::rewind() {
  flush();
  open_timelines_.clear();
  destinations_.clear();
}

void ProfileBuilder::add_note(Note note) {
  if (std::find(notes_.begin(), notes_.end(), note) == notes_.end()) notes_.push_back(std::move(note));
}

void ProfileBuilder::add_loss(Note note) {
  has_losses_ = true;
  add_note(std::move(note));
}

Profile ProfileBuilder::build() const {
  std::vector<const ProcessBuilder*> processes;
  for (const ProcessBuilder& process : processes_) processes.push_back(&process);
  std::stable_sort(processes.begin(), processes.end(), comes_first);
  Profile profile = assemble(processes, options_.filter);
  profile.complete = profile.complete && !has_losses_;
  profile.notes.insert(profile.notes.end(), notes_.begin(), notes_.end());
  return profile;
}

}  // namespace lightgap
