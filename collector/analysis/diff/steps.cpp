#include "collector/analysis/diff/steps.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "collector/analysis/diff/pauses.hpp"
#include "collector/analysis/diff/shift.hpp"
#include "collector/analysis/diff/sides.hpp"
#include "collector/model/wording.hpp"

namespace lightgap::diffing {
namespace {

// Between two equal runs: of the time that the GPU waits for the host or its peers, and of its own work.
constexpr double kDriftOfWaiting = 0.05;
constexpr double kDriftOfWork = 0.007;
constexpr double kLeastKindShare = 0.02;
constexpr std::size_t kCausesNamed = 4;

// The steps of one side that are judged together.
struct StepGroup {
  const Report* report = nullptr;
  const StepSeries* series = nullptr;
  std::vector<const StepKind*> kinds;
};

struct StepPair {
  std::string name;
  StepGroup before;
  StepGroup after;
};

// What one step spends on something, on average.
struct Spending {
  double time_ns = 0;
  double launches = 0;
  std::set<std::size_t> kernels;  // Indices into Profile::kernels.
};
using Spendings = std::map<std::size_t, Spending>;  // By index into Diff::kernels.

double time_in(const StepKind& kind) {
  return static_cast<double>(kind.total.duration_ns()) / static_cast<double>(kind.timed) *
         static_cast<double>(kind.count);
}

bool matters(const StepKind& kind, const StepSeries& series) {
  double all_ns = 0;
  for (const StepKind& other : series.kinds) all_ns += time_in(other);
  return time_in(kind) >= kLeastKindShare * all_ns;
}

// Kinds are thinned to one rate of sampling, so that each has its true weight.
std::vector<StepTime> samples_of(const StepGroup& group) {
  double rate = 1;
  for (const StepKind* kind : group.kinds)
    rate = std::min(rate, static_cast<double>(kind->samples.size()) / static_cast<double>(kind->timed));
  std::vector<StepTime> samples;
  for (const StepKind* kind : group.kinds) {
    const auto wanted = static_cast<std::size_t>(std::lround(rate * static_cast<double>(kind->timed)));
    for (std::size_t at = 0; at < wanted; ++at)
      samples.push_back(kind->samples[at * kind->samples.size() / wanted]);
  }
  std::stable_sort(samples.begin(), samples.end(),
                   [](const StepTime& left, const StepTime& right) { return left.number < right.number; });
  return samples;
}

template <typename Figure>
StepValues figures_of(const std::vector<StepTime>& samples, Figure figure) {
  StepValues figures;
  for (const StepTime& step : samples) {
    figures.values.push_back(static_cast<double>(figure(step)));
    figures.numbers.push_back(step.number);
  }
  return figures;
}

template <typename Figure>
double mean_in(const std::vector<StepTime>& samples, Figure figure) {
  double sum = 0;
  for (const StepTime& step : samples) sum += static_cast<double>(figure(step));
  return sum / static_cast<double>(samples.size());
}

std::uint64_t whole_ns(const StepTime& step) { return step.duration_ns(); }
std::uint64_t working_ns(const StepTime& step) { return step.kernel_ns + step.copy_ns; }

std::string signed_time(double nanoseconds) {
  return (nanoseconds < 0 ? "-" : "+") + time_text(std::abs(nanoseconds));
}

class StepComparer {
 public:
  explicit StepComparer(const Diff& diff) : diff_(diff) {
    for (const auto& [report, side] :
         {std::pair(&diff.before, &Comparison::before), std::pair(&diff.after, &Comparison::after)}) {
      for (std::size_t at = 0; at < diff.kernels.size(); ++at) {
        const auto& own = diff.kernels[at].*side;
        for (const std::size_t row : own ? own->kernels : std::vector<std::size_t>()) {
          for (const std::size_t kernel : report->kernels[row].kernels) comparison_of_[{report, kernel}] = at;
        }
      }
    }
  }

  void add(const StepSeries& before, const StepSeries& after, const std::string& place) {
    StepPair all{"all steps" + place, {&diff_.before, &before}, {&diff_.after, &after}};
    for (const StepKind& kind : before.kinds) all.before.kinds.push_back(&kind);
    for (const StepKind& kind : after.kinds) all.after.kinds.push_back(&kind);
    std::vector<StepPair> pairs;
    std::vector<const StepKind*> old_kinds = all.before.kinds;
    bool has_new_kind = false;
    for (const StepKind& kind : after.kinds) {
      StepPair pair{
          (kind.name.empty() ? "step" : kind.name) + place, all.before, {&diff_.after, &after, {&kind}}};
      const auto likeness = [&](const StepKind* old_kind) {
        pair.before.kinds = {old_kind};
        return std::pair(old_kind->name == kind.name, shared_time(pair));
      };
      const auto best = std::max_element(
          old_kinds.begin(), old_kinds.end(),
          [&](const StepKind* left, const StepKind* right) { return likeness(left) < likeness(right); });
      has_new_kind = has_new_kind || (best == old_kinds.end() && matters(kind, after));
      if (best == old_kinds.end()) continue;
      pair.before.kinds = {*best};
      if (matters(kind, after) || matters(**best, before)) pairs.push_back(std::move(pair));
      old_kinds.erase(best);
    }
    // Where the kinds themselves changed, only the time of an average step can be compared.
    if (has_new_kind || (!old_kinds.empty() && old_kinds.front() == &before.kinds.front())) pairs = {all};
    pairs_.insert(pairs_.end(), pairs.begin(), pairs.end());
  }

  std::vector<Comparison> results() const {
    std::vector<Comparison> results;
    for (const StepPair& pair : pairs_) results.push_back(compare(pair));
    std::stable_partition(results.begin(), results.end(),
                          [](const Comparison& result) { return result.fails; });
    return results;
  }

 private:
  Spendings spendings_of(const StepGroup& group) const {
    double steps = 0;
    for (const StepKind* kind : group.kinds) steps += static_cast<double>(kind->tallied);
    Spendings spendings;
    for (const StepKind* kind : group.kinds) {
      for (const SiteTime& time : kind->work) {
        const auto kernel = group.series->sites[time.site].kernel;
        const auto found = kernel ? comparison_of_.find({group.report, *kernel}) : comparison_of_.end();
        if (found == comparison_of_.end()) continue;
        spendings[found->second].kernels.insert(*kernel);
        spendings[found->second].time_ns += static_cast<double>(time.total_ns) / steps;
        spendings[found->second].launches += static_cast<double>(time.launches) / steps;
      }
    }
    return spendings;
  }

  // From 0, with no kernel in common, to 1.
  double shared_time(const StepPair& pair) const {
    Spendings after = spendings_of(pair.after);
    double shared_ns = 0;
    double either_ns = 1;
    for (const auto& [kernel, spending] : spendings_of(pair.before)) {
      shared_ns += std::min(spending.time_ns, after[kernel].time_ns);
      after[kernel].time_ns = std::max(spending.time_ns, after[kernel].time_ns);
    }
    for (const auto& [kernel, spending] : after) either_ns += spending.time_ns;
    return shared_ns / either_ns;
  }

  std::map<std::string, std::pair<Spending, Spending>> spendings_by_name(const StepPair& pair) const {
    std::map<std::string, std::pair<Spending, Spending>> by_name;
    for (const StepGroup* group : {&pair.before, &pair.after}) {
      for (const auto& [kernel, spending] : spendings_of(*group)) {
        auto& both = by_name[diff_.kernels[kernel].name];
        Spending& sum = group == &pair.after ? both.second : both.first;
        sum.time_ns += spending.time_ns;
        sum.launches += spending.launches;
        sum.kernels.insert(spending.kernels.begin(), spending.kernels.end());
      }
    }
    return by_name;
  }

  // What the kernels that changed beyond doubt add to a step, on balance.
  double sure_loss_ns(const StepPair& pair, std::size_t steps) const {
    const auto durations_of = [](const Spending& spending, const Report& report) {
      Durations durations;
      for (const std::size_t kernel : spending.kernels)
        durations.merge(report.profile->kernels[kernel].durations);
      return durations;
    };
    const auto is_regular = [](const Spending& spending) {
      return spending.launches == 0 ||
             (spending.launches > 0.9 && std::abs(spending.launches - std::round(spending.launches)) < 0.05);
    };
    double loss_ns = 0;
    for (const auto& [name, both] : spendings_by_name(pair)) {
      const auto& [before, after] = both;
      if (!is_regular(before) || !is_regular(after)) continue;
      const double factor =
          sure_factor(durations_of(before, diff_.before), durations_of(after, diff_.after), steps);
      const bool is_reworked = std::round(before.launches) != std::round(after.launches);
      loss_ns += is_reworked ? after.time_ns - before.time_ns : before.time_ns * (factor - 1);
    }
    return loss_ns;
  }

  // What moved most, in time for each step.
  std::vector<std::string> causes_of(const StepPair& pair, const std::vector<StepTime>& before,
                                     const std::vector<StepTime>& after) const {
    std::vector<std::pair<double, std::string>> causes;
    for (const auto& [name, both] : spendings_by_name(pair)) {
      const double moved_ns = both.second.time_ns - both.first.time_ns;
      const std::string old_count = fmt::format("{:g}", std::round(10 * both.first.launches) / 10);
      const std::string new_count = fmt::format("{:g}", std::round(10 * both.second.launches) / 10);
      causes.emplace_back(
          std::abs(moved_ns),
          fmt::format(
              "{} {}{}", name, signed_time(moved_ns),
              old_count == new_count ? "" : fmt::format(" ({} → {} launches a step)", old_count, new_count)));
    }
    const auto add = [&](std::string_view what, auto figure) {
      const double moved_ns = mean_in(after, figure) - mean_in(before, figure);
      causes.emplace_back(std::abs(moved_ns), fmt::format("{} {}", what, signed_time(moved_ns)));
    };
    add("GPU idle", [](const StepTime& step) { return step.idle_ns(); });
    add("copies", [](const StepTime& step) { return step.copy_ns; });
    std::stable_sort(causes.begin(), causes.end(), std::greater());
    std::vector<std::string> texts;
    for (const auto& [moved_ns, text] : causes) {
      if (texts.size() < kCausesNamed &&
          moved_ns > std::max(causes.front().first / 20, mean_in(before, whole_ns) / 200))
        texts.push_back(text);
    }
    return texts;
  }

  static DiffSide side_of(const StepGroup& group, double duration_ns) {
    DiffSide side{.duration_ns = duration_ns, .total_ns = 0};
    for (const StepKind* kind : group.kinds) {
      side.launches += kind->count;
      *side.total_ns += time_in(*kind);
    }
    return side;
  }

  Comparison compare(const StepPair& pair) const {
    std::vector<StepTime> before = samples_of(pair.before);
    std::vector<StepTime> after = samples_of(pair.after);
    const auto waiting_share = [](const std::vector<StepTime>& steps) {
      return 1 - mean_in(steps, working_ns) / std::max(1.0, mean_in(steps, whole_ns));
    };
    ShiftOptions options{kDriftOfWork, kFalseAlarmRate / static_cast<double>(pairs_.size()),
                         diff_.fail_above_pct.value_or(0)};
    const auto work = shift_between(figures_of(before, working_ns), figures_of(after, working_ns), options);
    const auto remark_on_pauses = even_out_pauses(before, after, options.false_alarm_rate);
    options.drift += kDriftOfWaiting * std::min(waiting_share(before), waiting_share(after));
    auto shift = shift_between(figures_of(before, whole_ns), figures_of(after, whole_ns), options);
    Comparison result{.name = pair.name, .before = side_of(pair.before, 0), .after = side_of(pair.after, 0)};
    if (!shift) return result;

    // A slow or unsteady host can hide slower kernels, which a faster one would not.
    // It is a second chance to fail, so it has to clear the threshold with something to spare.
    const bool works_longer = work && work->exceeds(options.threshold_pct + 100 * work->margin / 8);
    // The other way round, noise in the waiting must not tip over what the work alone leaves to chance.
    const bool is_tipped_over =
        work && work->margin < shift->margin && !work->is_slower() && !shift->sees_more_than(*work);
    if (shift->exceeds(options.threshold_pct) ? is_tipped_over : works_longer && !shift->is_faster()) {
      result.remarks.push_back(fmt::format("the GPU's own work; with its waiting, a step went from {} to {}",
                                           time_text(shift->before), time_text(shift->after)));
      shift = work;
    }
    // One kernel that varies with its input can blur a step, but not the evidence of each kernel. Those of
    // several kinds of step would be mixed.
    const bool is_of_one_kind = pair.before.series->kinds.size() == 1 && pair.after.series->kinds.size() == 1;
    if (is_of_one_kind && !shift->is_slower() && shift->change_pct() > options.threshold_pct / 2 &&
        100 * shift->margin > options.threshold_pct) {
      const double loss_ns = sure_loss_ns(pair, std::min(before.size(), after.size()));
      if (const Shift sure{shift->before, shift->before + loss_ns, kDriftOfWork};
          sure.exceeds(options.threshold_pct) && work && 100 * work->margin > 2 * options.threshold_pct) {
        result.remarks.emplace_back(
            "steps vary too much to tell, so After is Before with what the kernels surely add");
        shift = sure;
      }
    }
    result.before->duration_ns = shift->before;
    result.after->duration_ns = shift->after;
    result.change_pct = shift->change_pct();
    result.spread_pct = 100 * std::expm1(std::min(shift->margin, 20.0));
    result.change = shift->is_slower()   ? Change::slower
                    : shift->is_faster() ? Change::faster
                                         : Change::unchanged;
    result.fails = exceeds(result, diff_.fail_above_pct);
    for (std::string& cause : causes_of(pair, before, after)) result.remarks.push_back(std::move(cause));
    if (remark_on_pauses) result.remarks.push_back(*remark_on_pauses);
    return result;
  }

  const Diff& diff_;
  std::map<std::pair<const Report*, std::size_t>, std::size_t>
      comparison_of_;  // By index into Profile::kernels.
  std::vector<StepPair> pairs_;
};

const StepSeries& longest_of(const std::vector<StepSeries>& all) {
  return *std::max_element(all.begin(), all.end(), [](const StepSeries& left, const StepSeries& right) {
    return time_in(left.kinds.front()) < time_in(right.kinds.front());
  });
}

}  // namespace

std::vector<Comparison> compare_steps(const Diff& diff) {
  const Profile& profile = *diff.after.profile;
  const std::vector<StepSeries>& before = diff.before.profile->steps;
  if (before.empty() || profile.steps.empty()) return {};
  StepComparer comparer(diff);
  if (before.size() != profile.steps.size() || before.size() == 1) {
    comparer.add(longest_of(before), longest_of(profile.steps), "");
    return comparer.results();
  }
  for (std::size_t at = 0; at < before.size(); ++at) {
    const StepSeries& after = profile.steps[at];
    const auto rank = profile.processes[after.process].rank;
    comparer.add(before[at], after,
                 rank ? fmt::format(" on rank {}", *rank) : fmt::format(" on GPU {}", after.device));
  }
  return comparer.results();
}

}  // namespace lightgap::diffing
