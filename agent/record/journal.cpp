#include "agent/record/journal.hpp"

#include <algorithm>

namespace lightgap::agent {

std::size_t Journal::add_timings(std::span<const Timing> timings) {
  const std::lock_guard lock(mutex_);
  const auto kept = timings.first(std::min(timings.size(), kMostTimings - entries_.timings.size()));
  entries_.timings.insert(entries_.timings.end(), kept.begin(), kept.end());
  totals.dropped_by_queue += timings.size() - kept.size();
  return entries_.timings.size();
}

void Journal::add_measurement(Measurement measurement) {
  const std::lock_guard lock(mutex_);
  entries_.measurements.push_back(std::move(measurement));
}

void Journal::add_tuning(std::uint32_t burst, Tuning tuning) {
  const std::lock_guard lock(mutex_);
  entries_.tunings[burst] = std::move(tuning);
}

void Journal::note(std::string_view id, std::string text) {
  const std::lock_guard lock(mutex_);
  if (noted_.emplace(id).second) entries_.notes.emplace_back(id, std::move(text));
}

bool Journal::has_room_for_measurements() const {
  const std::lock_guard lock(mutex_);
  return entries_.measurements.size() < kMostMeasurements;
}

bool Journal::is_pressing() const {
  const std::lock_guard lock(mutex_);
  return !entries_.measurements.empty() || entries_.timings.size() >= kPressingTimings;
}

void Journal::take(Entries& recycled) {
  recycled.timings.clear();
  recycled.measurements.clear();
  recycled.tunings.clear();
  recycled.notes.clear();
  const std::lock_guard lock(mutex_);
  std::swap(entries_, recycled);
}

}  // namespace lightgap::agent
