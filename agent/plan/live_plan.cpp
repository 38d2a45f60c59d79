#include "agent/plan/live_plan.hpp"

#include <algorithm>
#include <optional>

#include "agent/plan/metric_request.hpp"
#include "schema/error.hpp"

namespace lightgap::agent {
namespace {

// The counters that most often are a kernel's maximum, in the order in which they get the first pass,
// and then the pipes that the first pass cannot hold. Matched as prefixes.
constexpr std::string_view kMostTelling[] = {
    "sm__issue_active.",           "sm__pipe_tensor_cycles_active",
    "dram__cycles_active.",        "l1tex__data_pipe_lsu_wavefronts.",
    "l1tex__lsuin_requests.",      "lts__t_sectors.",
    "sm__warps_active.",           "dram__bytes",
    "sm__cycles_elapsed.",         "gpc__cycles_elapsed.",
    "sm__inst_executed_pipe_lsu.", "sm__pipe_fp64_cycles_active.",
    "sm__pipe_alu_cycles_active.", "sm__pipe_fma",
    "sm__inst_executed_pipe_xu",
};

std::ptrdiff_t rank_of(const std::string& metric) {
  return std::find_if(std::begin(kMostTelling), std::end(kMostTelling),
                      [&](std::string_view prefix) { return metric.starts_with(prefix); }) -
         std::begin(kMostTelling);
}

// These report one pass, but they work by patching the kernel's code.
bool patches_the_kernel(const std::string& metric) { return metric.find("sass") != std::string::npos; }

std::optional<CounterConfig> in_one_pass(Chip& chip, std::vector<std::string> metrics,
                                         const std::string& added) {
  metrics.push_back(added);
  CounterConfig config = chip.configure(std::move(metrics));
  if (config.passes != 1) return std::nullopt;
  return config;
}

}  // namespace

LivePlan plan_groups(Chip& chip, std::span<const std::string> metrics) {
  const std::vector<std::string> in_every_group = {std::string(kDuration)};
  LivePlan plan;
  for (const std::string& metric : metrics) {
    if (metric == kDuration) continue;
    const auto joins = [&](CounterConfig& group) {
      auto larger = in_one_pass(chip, group.metrics, metric);
      if (larger) group = std::move(*larger);
      return larger.has_value();
    };
    // Each try costs milliseconds, so a metric is tried alone only if no group takes it.
    const bool is_usable = !patches_the_kernel(metric);
    if (is_usable && std::any_of(plan.groups.begin(), plan.groups.end(), joins)) continue;
    if (auto alone = is_usable ? in_one_pass(chip, in_every_group, metric) : std::nullopt) {
      plan.groups.push_back(std::move(*alone));
    } else {
      plan.replay_only.push_back(metric);
    }
  }
  return plan;
}

LivePlan plan_speed_of_light(Chip& chip) {
  const Section* section = &speed_of_light_section();
  std::vector<std::string> metrics = resolve_sections(chip, {&section, 1}).metrics;
  // A throughput adds nothing to its own constituents.
  std::erase_if(metrics, [&](const std::string& metric) { return !chip.constituents(metric).empty(); });
  std::stable_sort(metrics.begin(), metrics.end(), [](const std::string& left, const std::string& right) {
    return rank_of(left) < rank_of(right);
  });
  return plan_groups(chip, metrics);
}

}  // namespace lightgap::agent
