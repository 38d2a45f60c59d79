#include "collector/analysis/diff/warnings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "collector/analysis/diff/sides.hpp"
#include "collector/analysis/statistics.hpp"
#include "collector/model/names.hpp"
#include "collector/model/wording.hpp"

namespace lightgap::diffing {
namespace {

using namespace reporting;
using Warning = std::optional<Note>;

constexpr double kClockTolerance = 0.02;
constexpr double kHertzPerKilohertz = 1000;

struct Clock {
  std::string_view name;
  std::vector<std::string_view> metrics;  // Cycles per second, under each name that a source may give it.
  std::string_view attribute;             // The rated clock, in kHz.
};

std::string described(const Profile& profile, std::string (*describe)(const Device&)) {
  std::set<std::string> texts;
  for (const Device& device : profile.devices) texts.insert(describe(device));
  texts.erase("");
  return fmt::to_string(fmt::join(texts, " and "));
}

std::string attribute_text(const Device& device, std::string_view name) {
  const auto found = device.attributes.find(name);
  return found == device.attributes.end() ? "" : fmt::format("{:.0f}", found->second);
}

std::string model_of(const Device& device) { return device.name; }
std::string chip_of(const Device& device) { return device.chip; }
std::string uuid_of(const Device& device) { return device.uuid; }

std::string size_of(const Device& device) {
  const std::string count = attribute_text(device, "multiprocessor_count");
  return count.empty() ? "" : count + " SMs";
}

std::string capability_of(const Device& device) {
  const std::string major = attribute_text(device, "compute_capability_major");
  if (major.empty()) return {};
  return fmt::format("compute capability {}.{}", major, attribute_text(device, "compute_capability_minor"));
}

// Exports leave out much, so only what both sides state is compared.
Warning gpus_differ(const Diff& diff) {
  for (const auto describe : {model_of, chip_of, capability_of, size_of, uuid_of}) {
    // The simulator makes one up for each of its files.
    if (describe == uuid_of && diff.before.profile->source == Source::simulated &&
        diff.after.profile->source == Source::simulated)
      continue;
    const std::string before = described(*diff.before.profile, describe);
    const std::string after = described(*diff.after.profile, describe);
    if (before.empty() || after.empty() || before == after) continue;
    return Note{"gpus-differ", fmt::format("The GPUs differ: {} before, {} after. Compare runs from one GPU.",
                                           before, after)};
  }
  return std::nullopt;
}

std::optional<double> measured_hertz(const Report& report, const Clock& clock) {
  std::vector<double> rates;
  for (const KernelReport& row : report.kernels) {
    for (const std::string_view metric : clock.metrics) {
      const auto found = row.metrics.find(metric);
      if (found != row.metrics.end() && found->second > 0) rates.push_back(found->second);
    }
  }
  return analysis::upper_median_of(std::move(rates));
}

std::optional<double> rated_hertz(const Report& report, const Clock& clock) {
  std::vector<double> rates;
  for (const Device& device : report.profile->devices) {
    const auto found = device.attributes.find(clock.attribute);
    if (found != device.attributes.end() && found->second > 0)
      rates.push_back(found->second * kHertzPerKilohertz);
  }
  return analysis::upper_median_of(std::move(rates));
}

Warning clocks_differ(const Diff& diff) {
  const Clock clocks[] = {
      {"SM", {"sm__cycles_elapsed.avg.per_second", "gpc__cycles_elapsed.avg.per_second"}, "clock_rate"},
      {"memory", {"dram__cycles_elapsed.avg.per_second"}, "memory_clock_rate"}};
  for (const Clock& clock : clocks) {
    for (const auto hertz : {measured_hertz, rated_hertz}) {
      const std::optional<double> before = hertz(diff.before, clock);
      const std::optional<double> after = hertz(diff.after, clock);
      if (!before || !after || std::abs(*after / *before - 1) <= kClockTolerance) continue;
      return Note{
          "clocks-differ",
          fmt::format("The {} clocks differ: {} before, {} after. Times move with the clock, so repeat "
                      "the runs under the same load and power limit.",
                      clock.name, scaled_text(before, "Hz"), scaled_text(after, "Hz"))};
    }
  }
  return std::nullopt;
}

template <typename Condition>
std::size_t count_kernels(const Diff& diff, Condition condition) {
  return std::count_if(diff.kernels.begin(), diff.kernels.end(), condition);
}

Warning timing_sources_differ(const Diff& diff) {
  const std::size_t count = count_kernels(diff, [&](const Comparison& kernel) {
    return kernel.change_pct && diff.before.kernels[kernel.before->kernels.front()].duration_from_counters !=
                                    diff.after.kernels[kernel.after->kernels.front()].duration_from_counters;
  });
  if (count == 0) return std::nullopt;
  return Note{"timing-sources-differ",
              fmt::format("The timing sources differ for {}: traced launches on one side, counters on the "
                          "other. Record both sides in the same way.",
                          counted(count, "kernel"))};
}

Warning sources_differ(const Diff& diff) {
  const Source before = diff.before.profile->source;
  const Source after = diff.after.profile->source;
  if (before == after) return std::nullopt;
  return Note{"sources-differ",
              fmt::format("The sources differ: {} before, {} after. Record both sides in the same way.",
                          name_of(before), name_of(after))};
}

Warning too_few_launches(const Diff& diff) {
  const std::size_t count =
      count_kernels(diff, [](const Comparison& kernel) { return kernel.change == Change::too_few; });
  if (count == 0) return std::nullopt;
  return Note{"too-few-launches",
              fmt::format("For {} there are too few launches to tell a change from noise. Time at least {} "
                          "on each side.",
                          counted(count, "kernel"), kFewestLaunches)};
}

Warning steps_differ(const Diff& diff) {
  const std::vector<StepSeries>& before = diff.before.profile->steps;
  const std::vector<StepSeries>& after = diff.after.profile->steps;
  if (before.empty() == after.empty()) return std::nullopt;
  return Note{"steps-on-one-side",
              fmt::format("Only the {} run has steps, so kernel time is compared, and idle time is not. "
                          "Put each step in an NVTX range called step.",
                          after.empty() ? "first" : "second")};
}

Warning too_noisy(const Diff& diff) {
  for (const Comparison& step : diff.fail_above_pct ? diff.steps : std::vector<Comparison>()) {
    if (step.change != Change::unchanged || step.change_pct <= diff.fail_above_pct) continue;
    return Note{"too-noisy",
                fmt::format("Steps vary so much that {:+.1f}% may be chance. Record more of them, with the "
                            "same inputs on both sides.",
                            *step.change_pct)};
  }
  return std::nullopt;
}

Warning nothing_compared(const Diff& diff) {
  if (count_kernels(diff, [](const Comparison& kernel) { return kernel.change_pct.has_value(); }) > 0) {
    return std::nullopt;
  }
  return Note{"nothing-compared",
              "No kernel is timed on both sides. If one replaces another, name them with --pair OLD=NEW."};
}

}  // namespace

std::vector<Note> warnings_for(const Diff& diff) {
  std::vector<Note> warnings;
  for (const auto check : {sources_differ, gpus_differ, clocks_differ, timing_sources_differ, steps_differ,
                           too_noisy, too_few_launches, nothing_compared}) {
    if (Warning warning = check(diff)) warnings.push_back(std::move(*warning));
  }
  return warnings;
}

}  // namespace lightgap::diffing
