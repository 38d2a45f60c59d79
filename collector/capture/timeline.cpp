#include "collector/capture/timeline.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace lightgap {
namespace {

// How far out of order an operation may arrive: more than one of CUPTI's buffers holds.
constexpr std::size_t kHeldBack = 32768;

}  // namespace

Timeline::Account Timeline::account_of(std::uint32_t site) {
  const auto [entry, added] = accounts_.try_emplace(site, idle_ns_.size());
  if (added) idle_ns_.push_back(0);
  return entry->second;
}

void Timeline::add_idle_time_to(std::unordered_map<std::uint32_t, std::uint64_t>& by_site) const {
  for (const auto& [site, account] : accounts_) by_site[site] += idle_ns_[account];
}

void Timeline::end_batch() {
  const auto earlier = [](const Interval& left, const Interval& right) {
    return left.start_ns < right.start_ns;
  };
  const auto waiting = intervals_.begin() + static_cast<std::ptrdiff_t>(swept_);
  const auto batch = intervals_.begin() + static_cast<std::ptrdiff_t>(sorted_);
  const auto end = intervals_.end();
  if (batch == end) return;
  if (!std::is_sorted(batch, end, earlier)) std::stable_sort(batch, end, earlier);
  std::inplace_merge(std::upper_bound(waiting, batch, *batch, earlier), batch, end, earlier);
  sweep_down_to(kHeldBack);
}

void Timeline::finish() {
  end_batch();
  sweep_down_to(0);
  intervals_.shrink_to_fit();
}

void Timeline::sweep_down_to(std::size_t remaining) {
  for (; intervals_.size() - swept_ > remaining; ++swept_) sweep(intervals_[swept_]);
  // Not after every batch, so that each interval is moved about once.
  if (swept_ >= remaining) {
    intervals_.erase(intervals_.begin(), intervals_.begin() + static_cast<std::ptrdiff_t>(swept_));
    swept_ = 0;
  }
  sorted_ = intervals_.size();
}

inline void Timeline::sweep(const Interval& interval) {
  const auto [start, end, account] = interval;
  if (started_ && start > covered_until_ns_) unclaimed_idle_ns_ += start - covered_until_ns_;
  covered_until_ns_ = std::max(covered_until_ns_, end);
  if (account == kPause) return;

  if (!std::exchange(started_, true)) summary_.first_ns = summary_.last_ns = start;
  if (end <= latest_start_ns_) {
    // Too late to be placed. It most likely ran in time that was taken for idle.
    const std::uint64_t reclaimed = std::min(end - start, summary_.idle_ns);
    summary_.idle_ns -= reclaimed;
    summary_.busy_ns += reclaimed;
    return;
  }
  latest_start_ns_ = std::max(latest_start_ns_, start);
  summary_.idle_ns += unclaimed_idle_ns_;
  idle_ns_[account] += std::exchange(unclaimed_idle_ns_, 0);
  if (end > summary_.last_ns) {
    summary_.busy_ns += end - std::max(start, summary_.last_ns);
    summary_.last_ns = end;
  }
}

void combine_timelines(std::span<const Timeline::Summary> summaries, Activity& activity) {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> extents;
  std::uint64_t busy_ns = 0;
  std::uint64_t spans_ns = 0;
  for (const Timeline::Summary& summary : summaries) {
    extents.emplace_back(summary.first_ns, summary.last_ns);
    busy_ns += summary.busy_ns;
    spans_ns += summary.busy_ns + summary.idle_ns;
  }
  std::sort(extents.begin(), extents.end());
  std::uint64_t covered_ns = 0;
  std::uint64_t covered_until_ns = 0;
  for (const auto& [first, last] : extents) {
    if (last > covered_until_ns) covered_ns += last - std::max(first, covered_until_ns);
    covered_until_ns = std::max(covered_until_ns, last);
  }
  // Processes that share a GPU take turns on it, so their busy times add up, within the time they cover.
  activity.span_ns = std::min(spans_ns, covered_ns);
  activity.busy_ns = std::min(busy_ns, activity.span_ns);
}

}  // namespace lightgap
