#include "collector/analysis/samples.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include "collector/analysis/constituents.hpp"
#include "collector/analysis/evidence.hpp"
#include "collector/analysis/statistics.hpp"

namespace lightgap::analysis {
namespace {

constexpr std::string_view kInstructions = "sm__inst_executed.sum";

// Clocks and neighbours move a duration too, so it must move further than an instruction count.
constexpr double kUnlikeDurations = 1.5;
constexpr double kUnlikeInstructions = 1.25;
constexpr double kJitterNs = 5000;
constexpr std::uint64_t kLaunchesForDeciles = 10;
constexpr double kAlikeDurations = 1.25;

struct Values {
  std::vector<double> settled;
  std::vector<double> first;

  void add(const Sample& sample, double value) { (sample.first_launch ? first : settled).push_back(value); }
  std::vector<double> best() && { return std::move(settled.empty() ? first : settled); }
};

Metrics unlike_durations(double shortest, double longest) {
  if (longest <= kUnlikeDurations * shortest || longest - shortest <= kJitterNs) return {};
  return {{"short_launch_ns", shortest}, {"long_launch_ns", longest}};
}

double duration_of(const Sample* sample) { return value_of(sample->metrics, kDuration).value_or(0); }

bool covers_both_sides(const Sample* sample) {
  bool compute = false;
  bool memory = false;
  for (const auto& [metric, value] : sample->metrics) {
    if (const ConstituentKind* kind = find_constituent(metric))
      (kind->is_compute() ? compute : memory) = true;
  }
  return compute && memory;
}

// Narrows the samples to those that pass the test, unless none does.
template <typename Test>
void prefer(Samples& samples, Test test) {
  if (std::any_of(samples.begin(), samples.end(), test)) std::erase_if(samples, std::not_fn(test));
}

// The duration at which half of the samples' time has been spent, from the shortest up.
double typical_duration(Samples samples) {
  prefer(samples, covers_both_sides);
  prefer(samples, [](const Sample* sample) { return !sample->first_launch; });
  std::vector<double> durations;
  double total = 0;
  for (const Sample* sample : samples) total += durations.emplace_back(duration_of(sample));
  std::sort(durations.begin(), durations.end());
  double spent = 0;
  for (const double duration : durations) {
    spent += duration;
    if (spent >= total / 2) return duration;
  }
  return 0;
}

}  // namespace

Samples samples_of(const Kernel& kernel) {
  Samples samples;
  for (const Sample& sample : kernel.samples) samples.push_back(&sample);
  return samples;
}

std::vector<double> settled_values(const Samples& samples, std::string_view metric) {
  Values values;
  for (const Sample* sample : samples) {
    if (const auto value = value_of(sample->metrics, metric)) values.add(*sample, *value);
  }
  return std::move(values).best();
}

Metrics median_metrics(const Samples& samples) {
  if (samples.size() == 1) return samples.front()->metrics;
  std::map<std::string_view, Values> by_metric;
  for (const Sample* sample : samples) {
    for (const auto& [metric, value] : sample->metrics) by_metric[metric].add(*sample, value);
  }
  Metrics medians;
  for (auto& [metric, values] : by_metric) {
    medians.emplace_hint(medians.end(), metric, median_of(std::move(values).best()));
  }
  return medians;
}

Metrics varying_work_evidence(const Kernel& kernel) {
  const Samples samples = samples_of(kernel);
  if (const auto counts = settled_values(samples, kInstructions); !counts.empty()) {
    const Spread spread = spread_of(counts);
    if (spread.minimum > 0 && spread.maximum > kUnlikeInstructions * spread.minimum) {
      return {{"fewest_instructions", spread.minimum}, {"most_instructions", spread.maximum}};
    }
  }
  if (kernel.durations.count() >= kLaunchesForDeciles) {
    Metrics traced = unlike_durations(kernel.durations.quantile(0.1), kernel.durations.quantile(0.9));
    if (!traced.empty()) return traced;
  }
  const std::vector<double> durations = settled_values(samples, kDuration);
  if (durations.empty()) return {};
  const Spread spread = spread_of(durations);
  return unlike_durations(spread.minimum, spread.maximum);
}

Samples alike_samples(const Samples& samples) {
  const double typical = typical_duration(samples);
  Samples alike = samples;
  std::erase_if(alike, [&](const Sample* sample) {
    const double duration = duration_of(sample);
    return sample->method == Method::live && typical > 0 &&
           (duration > kAlikeDurations * typical || typical > kAlikeDurations * duration);
  });
  return alike;
}

}  // namespace lightgap::analysis
