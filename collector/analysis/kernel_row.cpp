#include <algorithm>
#include <numeric>

#include "collector/analysis/constituents.hpp"
#include "collector/analysis/evidence.hpp"
#include "collector/analysis/findings/findings.hpp"
#include "collector/analysis/occupancy.hpp"
#include "collector/analysis/roofline.hpp"
#include "collector/analysis/rows.hpp"
#include "collector/analysis/stalls.hpp"
#include "collector/analysis/statistics.hpp"
#include "collector/analysis/traffic.hpp"

namespace lightgap::analysis {
namespace {

constexpr double kShortLaunchNs = 10'000;
constexpr std::uint64_t kManyLaunches = 100;
constexpr double kHighOccupancyPercent = 50;

const Device& device_of(const Profile& profile, const Kernel& kernel) {
  static const Device* const unknown = new Device;
  return kernel.device < profile.devices.size() ? profile.devices[kernel.device] : *unknown;
}

void time_from_trace(KernelReport& row, const Durations& durations) {
  row.duration_ns = durations.quantile(0.5);
  row.duration_spread = spread_of(durations);
  const double scale = static_cast<double>(row.launches) / static_cast<double>(durations.count());
  row.total_ns = static_cast<double>(durations.total()) * scale;
}

void time_from_counters(KernelReport& row, const Samples& samples) {
  const std::vector<double> durations = settled_values(samples, kDuration);
  if (durations.empty()) return;
  row.duration_from_counters = true;
  row.duration_ns = median_of(durations);
  row.duration_spread = spread_of(durations);
  const double scale = static_cast<double>(row.launches) / static_cast<double>(durations.size());
  row.total_ns = std::accumulate(durations.begin(), durations.end(), 0.0) * scale;
}

void describe_method(KernelReport& row, const Samples& samples) {
  row.measured = samples.size();
  for (const Sample* sample : samples) {
    if (row.method != Method::replay) row.method = sample->method;
    // An export need not say how many passes it took.
    if (sample->passes > 0) row.passes = std::max(row.passes.value_or(0), sample->passes);
  }
}

// The metric that gives one side's figure: the figure itself or, from live launches, its largest constituent.
std::string_view source_of_figure(const KernelReport& row, std::string_view figure, bool compute) {
  if (row.metrics.contains(figure) || row.method != Method::live) return figure;
  for (const Constituent& constituent : row.breakdown) {
    if (constituent.compute == compute && find_constituent(constituent.metric)) return constituent.metric;
  }
  return figure;
}

void set_speed_of_light(KernelReport& row, const Samples& samples) {
  const std::string_view compute = source_of_figure(row, kComputeSol, true);
  const std::string_view memory = source_of_figure(row, kMemorySol, false);
  row.compute_pct = value_of(row.metrics, compute);
  row.memory_pct = value_of(row.metrics, memory);
  if (row.compute_pct) row.compute_spread = spread_of(settled_values(samples, compute));
  if (row.memory_pct) row.memory_spread = spread_of(settled_values(samples, memory));
  row.exact = row.metrics.contains(kComputeSol) && row.metrics.contains(kMemorySol);
  if (row.kind == Kernel::Kind::communication) return;

  classify_row(row);
  if (!row.verdict) return;
  if (const Constituent* limiter = limiter_of(row)) row.limiter = limiter->label;
  row.recoverable_ns = product(row.total_ns, recoverable_share(std::max(*row.compute_pct, *row.memory_pct)));
}

void set_signals(KernelReport& row, bool varying_work) {
  const auto raise = [&](const char* signal, bool condition) {
    if (condition) row.signals.emplace_back(signal);
  };
  const auto waves = value_of(row.metrics, kWaves);
  raise("launch-overhead",
        row.duration_ns && *row.duration_ns < kShortLaunchNs && row.launches >= kManyLaunches);
  raise("instruction-bound", row.verdict && std::max(*row.compute_pct, *row.memory_pct) < kBalancedFrom &&
                                 row.achieved_occupancy_pct > kHighOccupancyPercent);
  // Fewer blocks than SMs are under one wave, however many would fit on each.
  const auto blocks_per_sm = quotient(value_of(row.metrics, kGridSize), value_of(row.metrics, kSmCount));
  raise("small-grid", waves.value_or(blocks_per_sm.value_or(1)) < 1);
  raise("varying-work", varying_work);
}

std::string counter_route(const Kernel& kernel) {
  if (kernel.samples.empty()) return {};
  if (kernel.kind == Kernel::Kind::graph) return "whole-graph";
  if (kernel.graph_launches == 0) return {};
  const bool as_node = std::any_of(kernel.samples.begin(), kernel.samples.end(),
                                   [](const Sample& sample) { return sample.graph_node; });
  return as_node ? "graph-node" : "outside-graph";
}

}  // namespace

KernelReport blank_row(const Profile& profile, std::size_t kernel_index) {
  const Kernel& kernel = profile.kernels[kernel_index];
  KernelReport row{.kernels = {kernel_index},
                   .name = kernel.name,
                   .demangled = kernel.demangled,
                   .grid = kernel.grid,
                   .block = kernel.block,
                   .dynamic_shared_bytes = kernel.dynamic_shared_bytes,
                   .kind = kernel.kind};
  if (kernel.device < profile.devices.size()) row.device = kernel.device;
  return row;
}

void classify_row(KernelReport& row) {
  row.verdict = classify(row.compute_pct, row.memory_pct);
  if (row.verdict) row.level = level_of(std::max(*row.compute_pct, *row.memory_pct));
}

void judge(KernelReport& row, const Profile& profile, const Samples& samples,
           const Expectation* expectation) {
  const Kernel& kernel = profile.kernels[row.kernels.front()];
  const Device& device = device_of(profile, kernel);
  // A collective's time is mostly its wait for peers, which says nothing about its work.
  const bool has_repeats = !row.launch_id && row.kind != Kernel::Kind::communication;
  const Metrics varying_work = has_repeats ? varying_work_evidence(kernel) : Metrics{};
  const Samples alike = varying_work.empty() ? samples : alike_samples(samples);

  describe_method(row, samples);
  if (!row.duration_ns) time_from_counters(row, samples);
  row.metrics = median_metrics(alike);
  row.breakdown = breakdown_of(row.metrics);
  set_speed_of_light(row, alike);
  row.achieved_occupancy_pct = value_of(row.metrics, kAchievedOccupancy);
  row.stalls = stalls_of(row.metrics);
  row.memory = memory_levels_of(row, device);
  row.roofline = roofline_of(row.metrics, device);
  if (expectation) row.theory = theory_of(*expectation, row, device);
  if (row.kind == Kernel::Kind::graph) return;

  add_launch_metrics(kernel, device, row.metrics);
  row.occupancy = occupancy_of(row.metrics);
  if (row.kind == Kernel::Kind::communication) return;
  set_signals(row, !varying_work.empty());
  row.findings = findings_of({row, kernel, device, varying_work});
}

KernelReport kernel_row(const Profile& profile, std::size_t kernel_index, const Expectation* expectation) {
  const Kernel& kernel = profile.kernels[kernel_index];
  KernelReport row = blank_row(profile, kernel_index);
  // A recording that was cut short may hold launches that its last count had not reached.
  row.launches = std::max<std::uint64_t>({kernel.launches, kernel.durations.count(), kernel.samples.size()});
  row.counter_route = counter_route(kernel);
  if (kernel.durations.count() > 0) time_from_trace(row, kernel.durations);
  judge(row, profile, samples_of(kernel), expectation);
  return row;
}

}  // namespace lightgap::analysis
