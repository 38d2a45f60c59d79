#include "collector/build/steps/step_observer.hpp"

#include <algorithm>

#include "collector/build/steps/step_finder.hpp"

namespace lightgap {
namespace {

using namespace stepping;

// Entries are forgotten now and then, once no finder can ask for them.
constexpr std::size_t kEntriesBetweenForgetting = 4096;

class StepObserver : public Observer {
 public:
  StepObserver(const ProcessRecord& record, std::optional<StepSelection> selection)
      : words_(record), selection_(std::move(selection)) {}

  std::unique_ptr<Observer> copy() const override { return std::make_unique<StepObserver>(*this); }

  void on_operations(std::span<const ObservedOperation> operations) override {
    StepFinder& finder = finder_of(static_cast<events::Id>(operations.front().work.kernel.device));
    finder.add(operations, words_, host_);
  }

  void on_pause(events::Id device, std::uint64_t, std::uint64_t) override { finder_of(device).note_pause(); }

  void on_host_interval(const events::HostInterval& interval) override {
    if (interval.kind != events::HostInterval::Kind::range || interval.end_ns < interval.start_ns) return;
    const std::uint32_t range = words_.range_index(interval.range);
    if (range == 0) return;
    host_times_.resize(words_.ranges.size());
    ++host_times_[range].entries;
    host_times_[range].wall_ns += interval.end_ns - interval.start_ns;
    host_.add({interval.start_ns, interval.end_ns, range});
    if (++intervals_ % kEntriesBetweenForgetting != 0 || finders_.empty()) return;
    std::uint64_t earliest_ns = -1;
    for (const auto& [device, finder] : finders_)
      earliest_ns = std::min(earliest_ns, finder.holds_since_ns());
    host_.forget_before(earliest_ns);
  }

  void conclude(const ProcessRecord& record, ProfileIndices& indices, Profile& profile) override {
    std::vector<std::uint64_t> entries;
    for (auto& [device, finder] : finders_) {
      if (!indices.admits_device(device)) continue;
      std::optional<StepSeries> series = finder.conclude(words_, host_);
      entries.resize(words_.ranges.size());
      for (std::size_t range = 0; range < finder.entries().size(); ++range)
        entries[range] = std::max(entries[range], finder.entries()[range]);
      if (!series) continue;
      series->process = indices.process();
      series->device = indices.device(device);
      translate(*series, record, indices);
      profile.steps.push_back(std::move(*series));
    }
    add_range_times(std::move(entries), record, indices, profile);
  }

 private:
  StepFinder& finder_of(events::Id device) {
    if (latest_ < finders_.size() && finders_[latest_].first == device) return finders_[latest_].second;
    return switch_to(device);
  }

  [[gnu::noinline]] StepFinder& switch_to(events::Id device) {
    const auto is_its = [&](const auto& entry) { return entry.first == device; };
    latest_ =
        static_cast<std::size_t>(std::find_if(finders_.begin(), finders_.end(), is_its) - finders_.begin());
    if (latest_ == finders_.size()) finders_.emplace_back(device, StepFinder(selection_));
    return finders_[latest_].second;
  }

  // From the vocabulary's indices to the profile's.
  void translate(StepSeries& series, const ProcessRecord& record, ProfileIndices& indices) const {
    const auto move = [&](std::size_t& range) { range = indices.range(words_.ranges[range].id); };
    for (const SiteWords& site : words_.sites) {
      series.sites.push_back({site.work, indices.kernel_at(site.id), site.range,
                              indices.context(record.sites.at(site.id).context)});
      move(series.sites.back().range);
    }
    for (StepKind& kind : series.kinds) {
      for (auto& [range, count] : kind.range_entries) move(range);
      for (IdlePlace& place : kind.idle_places) move(place.range);
      for (StepTime& time : kind.samples) move(time.longest_idle.range);
      move(kind.slowest.longest_idle.range);
      move(kind.example.longest_idle.range);
    }
  }

  // The host's own count of entries, where the source has one, includes those that launched nothing.
  void add_range_times(std::vector<std::uint64_t> launching_entries, const ProcessRecord& record,
                       ProfileIndices& indices, Profile& profile) {
    for (const auto& [id, time] : record.range_times) {
      const std::uint32_t range = words_.range_index(id);
      host_times_.resize(words_.ranges.size());
      host_times_[range] = time;
    }
    host_times_.resize(words_.ranges.size());
    launching_entries.resize(words_.ranges.size());
    for (std::size_t range = 1; range < words_.ranges.size(); ++range) {
      const std::size_t index = indices.range(words_.ranges[range].id);
      if (index >= profile.range_times.size()) profile.range_times.resize(index + 1);
      RangeTime& total = profile.range_times[index];
      total.entries += std::max(host_times_[range].entries, launching_entries[range]);
      total.wall_ns += host_times_[range].wall_ns;
    }
  }

  Vocabulary words_;
  std::optional<StepSelection> selection_;
  HostRanges host_;
  std::vector<RangeTime> host_times_;  // By range.
  std::size_t intervals_ = 0;
  std::vector<std::pair<events::Id, StepFinder>> finders_;  // By device.
  std::size_t latest_ = 0;
};

}  // namespace

std::unique_ptr<Observer> make_step_observer(const ProcessRecord& record,
                                             const std::optional<StepSelection>& selection) {
  return std::make_unique<StepObserver>(record, selection);
}

}  // namespace lightgap
