#include "schema/verdict.hpp"

#include <algorithm>
#include <cmath>

namespace lightgap {

std::optional<Verdict> classify(std::optional<double> compute_pct, std::optional<double> memory_pct) {
  if (!compute_pct || !memory_pct || std::isnan(*compute_pct) || std::isnan(*memory_pct)) return std::nullopt;
  const double compute = *compute_pct;
  const double memory = *memory_pct;
  // Both figures count load/store requests, so a tie is a memory limit.
  if (std::max(compute, memory) > kBoundAbove) {
    return compute > memory + kComputeLead ? Verdict::compute : Verdict::memory;
  }
  return compute >= kBalancedFrom && memory >= kBalancedFrom ? Verdict::balanced : Verdict::latency;
}

Level level_of(double sol_pct) {
  if (sol_pct > 80) return Level::excellent;
  if (sol_pct >= 60) return Level::good;
  return sol_pct >= 40 ? Level::fair : Level::poor;
}

double recoverable_share(double sol_pct) { return std::clamp(1 - sol_pct / kAttainablePercent, 0.0, 1.0); }

std::string_view name_of(Verdict verdict) {
  constexpr std::string_view kNames[] = {"compute", "memory", "balanced", "latency"};
  return kNames[static_cast<int>(verdict)];
}

std::string_view name_of(Level level) {
  constexpr std::string_view kNames[] = {"poor", "fair", "good", "excellent"};
  return kNames[static_cast<int>(level)];
}

}  // namespace lightgap
