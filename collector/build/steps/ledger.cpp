#include "collector/build/steps/ledger.hpp"

#include <algorithm>

namespace lightgap::stepping {
namespace {

constexpr std::size_t kMostSamples = 4096;
constexpr std::size_t kMostIdlePlaces = 4096;
constexpr std::size_t kIdlePlacesKept = 64;
constexpr std::size_t kMostExampleOperations = 20'000;
constexpr std::uint64_t kEarlySteps = 10;

// Returns by how much it moved.
std::uint64_t extend(std::uint64_t& until_ns, const Op& op) {
  const std::uint64_t from_ns = std::max(until_ns, op.start_ns);
  until_ns = std::max(from_ns, op.end_ns);
  return until_ns - from_ns;
}

std::uint64_t less(std::uint64_t value, std::uint64_t taken) { return value - std::min(value, taken); }
std::uint64_t apart(std::uint64_t first, std::uint64_t second) {
  return less(first, second) + less(second, first);
}

void add_time(StepTime& total, const StepTime& step) {
  total.launches += step.launches;
  total.kernel_ns += step.kernel_ns;
  total.communication_ns += step.communication_ns;
  total.copy_ns += step.copy_ns;
  for (std::size_t cause = 0; cause < kIdleCauses; ++cause)
    total.idle_by_cause_ns[cause] += step.idle_by_cause_ns[cause];
}

std::optional<std::uint64_t> own_number(const Op& first, const Vocabulary& words) {
  for (std::uint32_t at = words.sites[first.site].range; at != 0; at = words.ranges[at].parent) {
    if (words.ranges[at].step_number) return words.ranges[at].step_number;
  }
  return std::nullopt;
}

template <typename Tallies>
void add_launches(Tallies& tallies, Ops ops, const Vocabulary& words, bool with_idle_time = false) {
  if (tallies.size() < words.sites.size()) tallies.resize(words.sites.size());
  const std::span by_site(tallies);
  for (const Op& op : ops) {
    auto& tally = by_site[op.site];
    ++tally.launches;
    tally.total_ns += op.end_ns - op.start_ns;
    tally.idle_ns += with_idle_time ? op.idle_ns : 0;
  }
}

template <typename Tallies>
std::vector<SiteTime> site_times(const Tallies& tallies) {
  std::vector<SiteTime> times;
  for (std::uint32_t site = 0; site < tallies.size(); ++site) {
    const auto& [launches, total_ns, idle_ns] = tallies[site];
    if (launches > 0) times.push_back({site, launches, total_ns, idle_ns});
  }
  return times;
}

}  // namespace

void StepLedger::add(Ops ops, std::span<const Stretch> stretches, StepSource source, const Vocabulary& words,
                     const HostRanges& host) {
  if (!first_ns_ && !ops.empty()) first_ns_ = ops.front().start_ns;
  places_.clear();
  std::vector<Step> steps;
  for (const Stretch& stretch : stretches) {
    const Ops own = ops.subspan(stretch.begin, stretch.end - stretch.begin);
    if (own.empty()) continue;
    if (!stretch.is_step || words.sites[own[own.size() / 2].site].in_warm_up) {
      pass_over(own, words);
      continue;
    }
    Step step = measure(own, stretch, words, host);
    if (selection_ && (step.time.number < selection_->first || step.time.number > selection_->last)) continue;
    if (step.kind >= accounts_.size()) accounts_.resize(step.kind + 1);
    Account& account = accounts_[step.kind];
    if (account.first_number == 0) account.first_number = steps_;
    account.last_number = steps_;
    account.source = std::min(account.source, source);
    latest_kind_ = step.kind;
    steps.push_back(step);
  }
  std::vector<std::vector<Step*>> by_kind(accounts_.size());
  for (Step& step : steps) by_kind[step.kind].push_back(&step);
  for (std::size_t kind = 0; kind < by_kind.size(); ++kind) {
    if (!by_kind[kind].empty()) judge(accounts_[kind], by_kind[kind]);
  }
  for (const Step& step : steps) enter(step, words);
}

void StepLedger::pass_over(Ops ops, const Vocabulary& words) {
  follows_a_step_ = false;
  if (!latest_kind_) return add_launches(warm_up_, ops, words);
  for (const Op& op : ops)
    add_launches(words.sites[op.site].in_warm_up ? warm_up_ : accounts_[*latest_kind_].after, {&op, 1},
                 words);
}

StepLedger::Step StepLedger::measure(Ops ops, const Stretch& stretch, const Vocabulary& words,
                                     const HostRanges& host) {
  // Files of one recording may be given out of order.
  if (ops.front().start_ns < std::exchange(latest_start_ns_, ops.front().start_ns)) busy_until_ns_ = {};
  std::array<std::uint64_t, 3> until_ns = busy_until_ns_;
  std::array<std::uint64_t, 3> busy_ns{};
  std::uint64_t common_ns = 0;
  std::uint64_t hash = 0;
  std::uint64_t blocks = 0;
  std::uint64_t idle_ns = 0;
  std::uint64_t longest_idle_ns = 0;
  std::uint64_t copies = 0;
  unsigned flags = 0;
  for (const Op& op : ops) {
    const SiteWords& site = words.sites[op.site];
    hash += site.hash;
    blocks += site.blocks;
    idle_ns += op.idle_ns;
    longest_idle_ns = std::max(longest_idle_ns, op.idle_ns);
    flags |= op.flags;
    // Nearly always, a kernel was the last to run, and all three move together.
    if (site.work == WorkKind::kernel && until_ns[0] == until_ns[2]) [[likely]] {
      common_ns += extend(until_ns[0], op);
      until_ns[1] = until_ns[2] = until_ns[0];
      continue;
    }
    busy_ns[2] += extend(until_ns[2], op);
    if (site.work == WorkKind::copy) {
      ++copies;
      continue;
    }
    busy_ns[1] += extend(until_ns[1], op);
    if (site.work == WorkKind::kernel) busy_ns[0] += extend(until_ns[0], op);
  }
  busy_until_ns_ = until_ns;
  for (std::uint64_t& time_ns : busy_ns) time_ns += common_ns;

  // What comes before a first step is not part of it, and how long it would have waited is unknown.
  const bool has_first_gap = std::exchange(follows_a_step_, true);
  if (!has_first_gap) idle_ns -= ops.front().idle_ns;
  ++steps_;
  Step step{.ops = ops,
            .kind = sorter_.kind_of(ops, stretch.range, hash, blocks, words),
            .places_begin = places_.size(),
            .is_ragged = stretch.is_ragged};
  StepTime& time = step.time;
  time.number = own_number(ops.front(), words).value_or(steps_);
  time.start_ns = ops.front().start_ns - (has_first_gap ? ops.front().idle_ns : 0);
  time.launches = ops.size() - copies;
  time.kernel_ns = std::min(busy_ns[0], busy_ns[2]);
  time.communication_ns = less(std::min(busy_ns[1], busy_ns[2]), time.kernel_ns);
  time.copy_ns = busy_ns[2] - time.kernel_ns - time.communication_ns;
  time.idle_by_cause_ns[static_cast<std::size_t>(IdleCause::launching)] = idle_ns;
  if (longest_idle_ns >= HostRanges::kShortestNs || (flags & Op::kAfterSync) != 0)
    explain_idle_time(ops, idle_ns, has_first_gap, words, host, time, places_);
  step.places_end = places_.size();

  for (const Op& op : (flags & Op::kFirstOfKernel) != 0 ? ops.subspan(has_first_gap ? 0 : 1) : Ops()) {
    if ((op.flags & Op::kFirstOfKernel) != 0) step.idle_before_new_kernels_ns += op.idle_ns;
  }
  if ((flags & Op::kDisturbed) != 0) step.standing = Standing::disturbed;
  if (!has_first_gap || stretch.is_ragged) step.standing = Standing::open_ended;
  if ((flags & Op::kAfterTuning) != 0 && !selection_) step.standing = Standing::warm_up;
  return step;
}

// At first from the later half of the steps in hand, which is past warm-up if anything is.
void StepLedger::update_usual_times(Account& account, std::span<Step* const> steps) {
  if (account.kind.timed >= 16 && account.kind.timed < 2 * account.judged_at) return;
  std::vector<std::uint64_t> durations;
  std::vector<std::uint64_t> busy;
  const auto take = [&](const StepTime& time) {
    durations.push_back(time.duration_ns());
    busy.push_back(time.busy_ns());
  };
  for (const StepTime& time : account.kind.samples) take(time);
  for (const Step* step : steps.subspan(steps.size() / 2)) {
    if (!step->is_ragged || durations.empty()) take(step->time);
  }
  account.long_ns = value_at(durations, 0.9);
  account.long_busy_ns = value_at(busy, 0.9);
  account.median_ns = value_at(durations, 0.5);
  account.judged_at = account.kind.timed;
}

void StepLedger::judge(Account& account, std::span<Step* const> steps) const {
  update_usual_times(account, steps);
  const std::uint64_t count = account.kind.count + steps.size();
  const auto is_over = [&](const Step* step, double factor) {
    return static_cast<double>(step->time.duration_ns()) > factor * static_cast<double>(account.long_ns);
  };
  // Warm-up lasts to the last very slow one of the early steps, and then for as long as they are slow.
  std::size_t warm = 0;
  if (!account.steady_from_ns && !selection_) {
    for (std::size_t at = 0; at < std::min<std::size_t>(kEarlySteps, (steps.size() + 4) / 5); ++at) {
      if (is_over(steps[at], 5)) warm = at + 1;
    }
    if (warm == 0 && steps.size() > 2 && is_over(steps[1], 1.5)) warm = 1;
    while (2 * warm < steps.size() && is_over(steps[warm], 1.5)) ++warm;
  }
  std::vector<Step*> pauses;
  std::array<std::size_t, 5> by_standing{};
  for (std::size_t at = 0; at < steps.size(); ++at) {
    Step& step = *steps[at];
    const std::uint64_t compiling_ns = step.idle_before_new_kernels_ns;
    const bool compiles = compiling_ns >= kShortestCompilationNs &&
                          2 * compiling_ns >= step.time.duration_ns() &&
                          (is_over(&step, 3) || (count == 1 && steps_ > 1));
    if (at < warm || (compiles && !selection_)) step.standing = Standing::warm_up;
    step.is_set_apart =
        step.standing == Standing::warm_up && 10 * step.time.busy_ns() > 13 * account.long_busy_ns;
    if (step.standing != Standing::warm_up && is_over(&step, 5)) pauses.push_back(&step);
    ++by_standing[static_cast<std::size_t>(step.standing)];
  }
  account.pauses += pauses.size();
  if (account.pauses <= std::max<std::uint64_t>(1, count / 100)) {
    for (Step* step : pauses) {
      --by_standing[static_cast<std::size_t>(step->standing)];
      step->standing = Standing::one_off_pause;
    }
  }
  const auto [sound, disturbed] = std::pair(by_standing[0], by_standing[1]);
  if (sound + disturbed > 0) account.standing = std::min(account.standing, Standing::disturbed);
  if (sound >= 3 || sound > disturbed) account.standing = Standing::sound;
}

void StepLedger::enter(const Step& step, const Vocabulary& words) {
  Account& account = accounts_[step.kind];
  StepKind& kind = account.kind;
  const bool is_timed = step.standing <= account.standing;
  ++kind.count;
  if (step.standing == Standing::warm_up) {
    ++account.warm_steps;
    if (account.steady_from_ns) account.late_warmup_ns += step.time.duration_ns();
  } else if (!account.steady_from_ns) {
    account.steady_from_ns = step.time.start_ns;
  }
  if ((is_timed || step.standing == Standing::one_off_pause) &&
      step.time.duration_ns() >= kind.slowest.duration_ns())
    kind.slowest = step.time;
  if (step.is_set_apart) return add_launches(warm_up_, step.ops, words);
  if (step.is_ragged && !is_timed && !selection_) return add_launches(account.after, step.ops, words);

  ++kind.tallied;
  add_launches(account.work, step.ops, words, is_timed);
  const Op& first = step.ops.front();
  if (is_timed && step.time.start_ns == first.start_ns) account.work[first.site].idle_ns -= first.idle_ns;
  account.entries.resize(words.ranges.size());
  for (const Op& op : step.ops) {
    if (op.ranges_opened == 0) continue;
    std::uint32_t range = words.sites[op.site].range;
    for (unsigned opened = op.ranges_opened; opened > 0; --opened, range = words.ranges[range].parent)
      ++account.entries[range];
  }
  if (selection_) enter_selected(account, step);
  if (is_timed) enter_time(account, step, words);
}

void StepLedger::enter_selected(Account& account, const Step& step) {
  for (const Op& op : step.ops) {
    if ((op.flags & Op::kMeasured) == 0) account.durations[op.site].add(op.end_ns - op.start_ns);
  }
  auto& extents = account.kind.extents_ns;
  if (std::exchange(account.last_selected, step.time.number) + 1 != step.time.number || extents.empty())
    extents.emplace_back(step.ops.front().start_ns, 0);
  extents.back().second = step.ops.back().start_ns;
}

void StepLedger::enter_time(Account& account, const Step& step, const Vocabulary& words) {
  StepKind& kind = account.kind;
  const StepTime& time = step.time;
  ++kind.timed;
  add_time(kind.total, time);
  for (std::size_t at = step.places_begin; at < step.places_end; ++at) {
    const IdlePlace& place = places_[at];
    const std::tuple key(place.cause, words.ranges[place.range].folded, words.sites[place.site].role);
    if (const auto known = account.places.find(key); known != account.places.end()) {
      known->second.idle_ns += place.idle_ns;
    } else if (account.places.size() < kMostIdlePlaces) {
      account.places.emplace(key, place);
    }
  }

  // By a hash of the number, so that no rhythm of the program is missed, and two runs keep the same steps.
  const auto is_left_out = [&](const StepTime& sample) {
    return (scrambled(sample.number) & ((std::uint64_t{1} << account.sampling_bits) - 1)) != 0;
  };
  if (kind.samples.size() == kMostSamples && account.sampling_bits < 63) {
    ++account.sampling_bits;
    std::erase_if(kind.samples, is_left_out);
  }
  if (!is_left_out(time) && kind.samples.size() < kMostSamples) kind.samples.push_back(time);

  if (kind.timed > 1 &&
      apart(time.duration_ns(), account.median_ns) >= apart(kind.example.duration_ns(), account.median_ns))
    return;
  kind.example = time;
  kind.example_operations.clear();
  for (const Op& op : step.ops.size() <= kMostExampleOperations ? step.ops : Ops()) {
    kind.example_operations.push_back(
        {less(op.start_ns, time.start_ns), op.end_ns - op.start_ns, op.site, op.stream, op.ranges_opened});
  }
}

// A kind is warm-up if it is over before the steady state begins, and gives way to something more like a
// step.
std::vector<std::size_t> StepLedger::steady_kinds(const Vocabulary& words) const {
  std::vector<std::size_t> kinds;
  for (std::size_t kind = 0; kind < accounts_.size(); ++kind) {
    if (!accounts_[kind].kind.samples.empty()) kinds.push_back(kind);
  }
  const auto gives_way = [&](std::size_t early) {
    const Account& own = accounts_[early];
    return std::any_of(kinds.begin(), kinds.end(), [&](std::size_t late) {
      const Account& other = accounts_[late];
      const bool is_richer = sorter_.pattern(early).share_by_name.size() <= 2 &&
                             own.source == StepSource::repetition &&
                             sorter_.pattern(late).share_by_name.size() > 2;
      return other.first_number > own.last_number && other.kind.count >= 3 &&
             (own.kind.count <= std::clamp<std::uint64_t>(other.kind.count / 4, 1, 3) || is_richer ||
              other.source < own.source);
    });
  };
  while (!kinds.empty() && !selection_ && !sorter_.is_a_phase(kinds.front(), words) &&
         gives_way(kinds.front()))
    kinds.erase(kinds.begin());
  std::stable_sort(kinds.begin(), kinds.end(), [&](std::size_t left, std::size_t right) {
    return accounts_[left].kind.count > accounts_[right].kind.count;
  });
  return kinds;
}

StepKind StepLedger::finished(const Account& account, std::string name) {
  StepKind kind = account.kind;
  kind.name = std::move(name);
  kind.work = site_times(account.work);
  for (const SiteTime& time : kind.extents_ns.empty() ? std::span<const SiteTime>() : kind.work) {
    const auto found = account.durations.find(time.site);
    kind.durations.push_back(found != account.durations.end() ? found->second : Durations());
  }
  for (std::size_t range = 1; range < account.entries.size(); ++range) {
    if (account.entries[range] > 0) kind.range_entries.emplace_back(range, account.entries[range]);
  }
  for (const auto& [key, place] : account.places) kind.idle_places.push_back(place);
  std::stable_sort(
      kind.idle_places.begin(), kind.idle_places.end(),
      [](const IdlePlace& left, const IdlePlace& right) { return left.idle_ns > right.idle_ns; });
  kind.idle_places.resize(std::min(kind.idle_places.size(), kIdlePlacesKept));
  return kind;
}

std::optional<StepSeries> StepLedger::conclude(const Vocabulary& words) const {
  const std::vector<std::size_t> kinds = steady_kinds(words);
  if (kinds.empty()) return std::nullopt;
  StepSeries series{.source = accounts_[kinds.front()].source};
  const std::vector<std::string> names = sorter_.names(kinds, words);
  std::uint64_t steady_from_ns = -1;
  for (std::size_t at = 0; at < kinds.size(); ++at) {
    const Account& account = accounts_[kinds[at]];
    series.kinds.push_back(finished(account, names[at]));
    series.count += account.kind.count;
    series.warmup_steps += account.warm_steps;
    series.warmup_ns += account.late_warmup_ns;
    steady_from_ns = std::min(steady_from_ns, account.steady_from_ns.value_or(-1));
  }
  if (selection_) return series;
  series.warmup_ns += less(steady_from_ns, *first_ns_);

  Tallies apart_from_it = warm_up_;
  apart_from_it.resize(words.sites.size());
  for (std::size_t kind = 0; kind < accounts_.size(); ++kind) {
    if (std::find(kinds.begin(), kinds.end(), kind) != kinds.end()) continue;
    const Account& account = accounts_[kind];
    for (const Tallies* tallies : {&account.work, &account.after}) {
      for (const SiteTime& time : site_times(*tallies)) {
        apart_from_it[time.site].launches += time.launches;
        apart_from_it[time.site].total_ns += time.total_ns;
      }
    }
    // A step that the program marked as one is one, however it went.
    if (account.source != series.source || series.source == StepSource::repetition) continue;
    series.count += account.kind.count;
    series.warmup_steps += account.kind.count;
  }
  series.warmup_work = site_times(apart_from_it);
  return series;
}

}  // namespace lightgap::stepping
