#include "collector/analysis/diff/pauses.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "collector/analysis/statistics.hpp"

namespace lightgap::diffing {
namespace {

constexpr std::size_t kFewestInARhythm = 4;

double usual_ns(const std::vector<StepTime>& steps, std::uint64_t (StepTime::*figure)() const) {
  std::vector<double> values;
  for (const StepTime& step : steps) values.push_back(static_cast<double>((step.*figure)()));
  return analysis::upper_median_of(std::move(values)).value_or(0);
}

// Those that idle for a whole step longer than usual, by position.
std::vector<std::size_t> paused_among(const std::vector<StepTime>& steps) {
  const double longest_usual_ns =
      usual_ns(steps, &StepTime::idle_ns) + usual_ns(steps, &StepTime::duration_ns);
  std::vector<std::size_t> paused;
  for (std::size_t at = 0; at < steps.size(); ++at) {
    if (static_cast<double>(steps[at].idle_ns()) > longest_usual_ns) paused.push_back(at);
  }
  return paused;
}

// Pauses at even intervals are the program's own, such as its logging.
bool have_a_rhythm(const std::vector<std::size_t>& paused, const std::vector<StepTime>& steps) {
  std::set<std::uint64_t> intervals;
  for (std::size_t at = 1; at < paused.size(); ++at)
    intervals.insert(steps[paused[at]].number - steps[paused[at - 1]].number);
  return paused.size() >= kFewestInARhythm && intervals.size() == 1;
}

double log_of_choices(std::size_t among, std::size_t chosen) {
  const auto log_factorial = [](std::size_t count) { return std::lgamma(static_cast<double>(count) + 1); };
  return log_factorial(among) - log_factorial(chosen) - log_factorial(among - chosen);
}

struct Run {
  std::vector<StepTime>& steps;
  std::vector<std::size_t> paused = paused_among(steps);

  double rate() const { return static_cast<double>(paused.size()) / static_cast<double>(steps.size()); }
};

// Fisher's exact test: that `more` would get this many of the two runs' pauses, or even more.
double chance_of_surplus(const Run& more, const Run& fewer) {
  const std::size_t pauses = more.paused.size() + fewer.paused.size();
  double chance = 0;
  for (std::size_t own = more.paused.size(); own <= std::min(pauses, more.steps.size()); ++own) {
    chance +=
        std::exp(log_of_choices(more.steps.size(), own) + log_of_choices(fewer.steps.size(), pauses - own) -
                 log_of_choices(more.steps.size() + fewer.steps.size(), pauses));
  }
  return chance;
}

}  // namespace

std::optional<std::string> even_out_pauses(std::vector<StepTime>& before, std::vector<StepTime>& after,
                                           double false_alarm_rate) {
  Run old_run{before};
  Run new_run{after};
  Run& more = new_run.rate() > old_run.rate() ? new_run : old_run;
  const Run& fewer = &more == &new_run ? old_run : new_run;
  const auto usual_steps = static_cast<double>(more.steps.size() - more.paused.size());
  const auto kept = static_cast<std::size_t>(std::lround(usual_steps * fewer.rate() / (1 - fewer.rate())));
  if (kept >= more.paused.size() || have_a_rhythm(more.paused, more.steps) ||
      chance_of_surplus(more, fewer) <= false_alarm_rate)
    return std::nullopt;
  std::string remark = fmt::format("steps with a long pause: {} → {}, which may be chance ({} left out)",
                                   old_run.paused.size(), new_run.paused.size(), more.paused.size() - kept);

  std::ranges::stable_sort(more.paused, {}, [&](std::size_t at) { return more.steps[at].idle_ns(); });
  std::set<std::size_t> surplus(more.paused.begin(), more.paused.end());
  for (std::size_t rank = 0; rank < kept; ++rank)
    surplus.erase(more.paused[(2 * rank + 1) * more.paused.size() / (2 * kept)]);
  std::vector<StepTime> left;
  for (std::size_t at = 0; at < more.steps.size(); ++at) {
    if (!surplus.contains(at)) left.push_back(more.steps[at]);
  }
  more.steps = std::move(left);
  return remark;
}

}  // namespace lightgap::diffing
