#include "collector/build/timeline.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace lightgap {
namespace {

// How far out of order an operation may arrive: more than one of CUPTI's buffers holds.
constexpr std::size_t kHeldBack = 32768;
// Few enough to stay in the first cache for every observer.
constexpr std::size_t kObservedAtOnce = 128;
constexpr std::uintptr_t kPrefetchBytes = 2048;

}  // namespace

Timeline::Account Timeline::account_of(events::Id id, const events::Site& site, const events::Work& work) {
  const auto [entry, added] = accounts_.try_emplace(id, ledgers_.size());
  if (added) {
    const std::size_t kernel =
        work.function ^
        std::hash<std::string>()(work.kernel.mangled + work.kernel.demangled + work.kernel.name);
    ledgers_.push_back({.awaits_loading = work.kind == Span::Kind::kernel && kernels_.insert(kernel).second});
  }
  ledgers_[entry->second].site = &site;
  ledgers_[entry->second].work = &work;
  return entry->second;
}

void Timeline::add_idle_time_to(std::unordered_map<std::uint32_t, std::uint64_t>& by_site) const {
  for (const auto& [site, account] : accounts_) by_site[site] += ledgers_[account].idle_ns;
}

void Timeline::sort_batch_in() {
  const auto earlier = [](const Entry& left, const Entry& right) {
    return left.operation.start_ns < right.operation.start_ns;
  };
  if (!std::ranges::is_sorted(batch_, earlier)) std::ranges::stable_sort(batch_, earlier);
  std::vector<std::span<Entry>> overlap;
  for (Batch& older : waiting_) {
    if (earlier(batch_.front(), older.back()))
      overlap.emplace_back(std::ranges::upper_bound(older, batch_.front(), earlier), older.end());
  }
  if (!overlap.empty()) {
    overlap.emplace_back(batch_);
    Batch merged;
    for (const std::span<Entry> part : overlap) merged.insert(merged.end(), part.begin(), part.end());
    std::inplace_merge(merged.begin(), merged.end() - std::ssize(batch_), merged.end(), earlier);
    auto next = merged.begin();
    for (const std::span<Entry> part : overlap)
      next = std::ranges::copy_n(next, std::ssize(part), part.begin()).in;
  }
  waiting_.push_back(std::exchange(batch_, {}));
}

[[gnu::noinline]] void Timeline::end_batch(const Observers& observers) {
  sort_batch_in();
  if (waiting_.size() * kBatch <= kHeldBack) return;
  // The memory that was just read is still in the cache, so it takes the next batch.
  batch_ = std::move(waiting_.front());
  waiting_.pop_front();
  sweep(batch_, observers);
  batch_.clear();
}

void Timeline::finish(const Observers& observers) {
  if (!batch_.empty()) sort_batch_in();
  for (const Batch& batch : std::exchange(waiting_, {})) sweep(batch, observers);
  batch_.shrink_to_fit();
}

void Timeline::sweep(const Batch& batch, const Observers& observers) {
  for (std::span<const Entry> left = batch; !left.empty();) {
    const std::size_t wanted = std::min(left.size(), kObservedAtOnce - observed_.size());
    std::size_t taken = sweep_plain_ones(left.first(wanted));
    if (taken < wanted) sweep_with_care(left[taken++], observers);
    left = left.subspan(taken);
    if (observed_.size() == kObservedAtOnce) pass_on(observers);
  }
  pass_on(observers);
}

void Timeline::pass_on(const Observers& observers) {
  if (observed_.empty()) return;
  for (const auto& observer : observers) observer->on_operations(observed_);
  observed_.clear();
}

// While no pause is under way and all comes in order, an operation only moves the end of the busy time.
[[gnu::flatten]] std::size_t Timeline::sweep_plain_ones(std::span<const Entry> entries) {
  Summary& summary = front_.summary;
  if (!front_.started || front_.unclaimed_idle_ns != 0 || front_.covered_until_ns != summary.last_ns)
    return 0;
  const std::span<Ledger> ledgers = ledgers_;
  std::uint64_t latest_start_ns = front_.latest_start_ns;
  std::uint64_t last_ns = summary.last_ns;
  std::uint64_t all_idle_ns = 0;
  const std::size_t earlier = observed_.size();
  for (const auto& [operation, account] : entries) {
    // They have waited for longer than the second cache holds them.
    __builtin_prefetch(
        reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(&operation) + kPrefetchBytes));
    const std::uint64_t start = operation.start_ns;
    const std::uint64_t end = start + operation.duration_ns;
    if (account == kPause || operation.measured || start < latest_start_ns || end <= start ||
        ledgers[account].awaits_loading)
      break;
    const std::uint64_t idle_ns = std::max(start, last_ns) - last_ns;
    latest_start_ns = start;
    last_ns = std::max(last_ns, end);
    all_idle_ns += idle_ns;
    Ledger& ledger = ledgers[account];
    ledger.idle_ns += idle_ns;
    observed_.push_back({operation, *ledger.site, *ledger.work, idle_ns});
  }
  summary.idle_ns += all_idle_ns;
  summary.busy_ns += last_ns - summary.last_ns - all_idle_ns;
  front_.covered_until_ns = summary.last_ns = last_ns;
  front_.latest_start_ns = latest_start_ns;
  return observed_.size() - earlier;
}

[[gnu::noinline]] void Timeline::sweep_with_care(const Entry& entry, const Observers& observers) {
  const events::Operation& operation = entry.operation;
  const std::uint64_t start = operation.start_ns;
  const std::uint64_t end = std::max(start, start + operation.duration_ns);
  front_.cover(start, end);
  if (entry.account != kPause) {
    // A measured launch's record covers every pass, so only its start is the program's own.
    const std::uint64_t idle_ns = front_.run(start, operation.measured ? start : end);
    Ledger& ledger = ledgers_[entry.account];
    const bool was_loading = std::exchange(ledger.awaits_loading, false) && idle_ns >= kShortestCompilationNs;
    (was_loading ? front_.summary.loading_ns : ledger.idle_ns) += idle_ns;
    observed_.push_back({operation, *ledger.site, *ledger.work, idle_ns});
    if (!operation.measured) return;
  }
  pass_on(observers);
  for (const auto& observer : observers) observer->on_pause(device_, start, end);
}

void Timeline::Front::cover(std::uint64_t start, std::uint64_t end) {
  if (started && start > covered_until_ns) unclaimed_idle_ns += start - covered_until_ns;
  covered_until_ns = std::max(covered_until_ns, end);
}

std::uint64_t Timeline::Front::run(std::uint64_t start, std::uint64_t end) {
  if (!std::exchange(started, true)) summary.first_ns = summary.last_ns = start;
  if (end <= latest_start_ns) {
    // Too late to be placed. It most likely ran in time that was taken for idle.
    const std::uint64_t reclaimed = std::min(end - start, summary.idle_ns);
    summary.idle_ns -= reclaimed;
    summary.busy_ns += reclaimed;
    return 0;
  }
  latest_start_ns = std::max(latest_start_ns, start);
  summary.idle_ns += unclaimed_idle_ns;
  if (end > summary.last_ns) {
    summary.busy_ns += end - std::max(start, summary.last_ns);
    summary.last_ns = end;
  }
  return std::exchange(unclaimed_idle_ns, 0);
}

void combine_timelines(std::span<const Timeline::Summary> summaries, Activity& activity) {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> extents;
  std::uint64_t busy_ns = 0;
  std::uint64_t spans_ns = 0;
  for (const Timeline::Summary& summary : summaries) {
    extents.emplace_back(summary.first_ns, summary.last_ns);
    busy_ns += summary.busy_ns;
    activity.loading_ns += summary.loading_ns;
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
