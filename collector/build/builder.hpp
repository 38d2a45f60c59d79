#pragma once

// Events in, Profile out. Every format feeds this one builder.

#include <list>
#include <map>
#include <span>

#include "collector/build/observer.hpp"
#include "collector/build/options.hpp"
#include "collector/build/site_filter.hpp"
#include "collector/build/timeline.hpp"

namespace lightgap {

class SampleObserver;
struct SampleBatch;

// Takes the events of one recording of one process. No id is trusted: an event that names an undefined
// one is counted as unusable.
class ProcessBuilder {
 public:
  ProcessBuilder(Source source, const BuildOptions& options);
  ProcessBuilder(const ProcessBuilder&) = delete;

  void describe(Process process) { record_.process = std::move(process); }
  void add_note(Note note);

  // For a format that has ids of its own. All but a range may be defined again, with more filled in.
  // A parent that is not yet defined counts as none.
  void define(events::Id id, Device device) { record_.devices[id] = std::move(device); }
  void define(events::Id id, events::Work work);
  void define(events::Id id, Range range);
  void define(events::Id id, CallFrame frame);
  void define(events::Id id, const events::Site& site);

  // For a format that has none: the id of an equal definition, made if there is none yet.
  events::Id id_of(const Device& device);
  events::Id id_of(const events::Work& work);
  events::Id id_of(const Range& range);
  events::Id id_of(const CallFrame& frame);
  events::Id id_of(const events::Site& site);

  // Running totals. A site has as many launches as its count or its operations, whichever is more, so only
  // graphs and untraced launches need one. Returns by how much the count rose.
  std::uint64_t set_count(events::Id site, std::uint64_t launches, std::uint64_t unselected = 0);
  void add_count(events::Id site, std::uint64_t launches) { record_.sites[site].counted += launches; }

  // Running totals too. They stand in place of what the range's host intervals add up to.
  void set_range_time(events::Id range, RangeTime time);

  // Operations come roughly in order of start: see Timeline.
  void add(std::span<const events::Operation> operations);
  void add(const events::Operation& operation) { add(std::span(&operation, 1)); }
  // False if it is unusable.
  bool add(events::Measurement measurement);
  // It should come no later than the operations of its time.
  void add(const events::HostInterval& interval);
  // Call before the operations of a process whose GPUs were sampled. Without it, samples are unusable.
  void expect_samples();
  void add(const SampleBatch& batch);
  void add_unusable() { ++record_.unusable_events; }

  // Every launch in the burst was a tuner's, and so was one at each lead-in site.
  void add_tuning(events::Id burst, std::vector<events::Id> lead_in_sites);
  void withdraw_tuning(events::Id burst) { record_.lead_ins_by_tuned_burst.erase(burst); }

  // Frees the memory that sorting takes. More operations may follow.
  void flush();
  // The operations that follow are from an earlier time than those so far.
  void rewind();

  const ProcessRecord& record() const { return record_; }

 private:
  friend class ProcessAssembler;

  // Where a site's events go. The pointers are null unless the site and its work are defined.
  struct Destination {
    SiteRecord* site = nullptr;
    events::Work* work = nullptr;
    Timeline* timeline = nullptr;
    Durations* durations = nullptr;  // Null while any launch may yet be revoked, or if it is filtered out.
    Timeline::Account account = 0;
    bool is_admitted = true;  // By the filter.
  };

  Destination& destination_of(events::Id site);
  void add_with_care(const events::Operation& operation);
  Destination look_up(events::Id site);

  ProcessRecord record_;
  SiteFilter filter_;
  Observers observers_;
  SampleObserver* sample_observer_ = nullptr;       // One of them.
  std::list<Timeline> timelines_;                   // One for each device and rewind.
  std::map<events::Id, Timeline*> open_timelines_;  // By device.
  // By site, for ids up to the number of sites, which is all that a sound file uses. It spares every
  // operation four look-ups.
  std::vector<Destination> destinations_;
  Destination uncached_destination_;

  std::map<std::tuple<std::string, std::string, std::uint32_t>, events::Id> device_ids_;
  std::map<std::tuple<KernelIdentity, Span::Kind, std::optional<std::uint32_t>>, events::Id> work_ids_;
  std::map<Range, events::Id> range_ids_;
  std::map<CallFrame, events::Id> frame_ids_;
  std::map<events::Site, events::Id> site_ids_;
};

class ProfileBuilder {
 public:
  explicit ProfileBuilder(const BuildOptions& options = {}) : options_(options) {}

  // The reference lasts as long as this builder.
  ProcessBuilder& add_process(Source source) { return processes_.emplace_back(source, options_); }

  // About the input as a whole. A loss also makes the profile incomplete.
  void add_note(Note note);
  void add_loss(Note note);

  // The profile so far.
  Profile build() const;

 private:
  BuildOptions options_;
  std::list<ProcessBuilder> processes_;
  std::vector<Note> notes_;
  bool has_losses_ = false;
};

}  // namespace lightgap
