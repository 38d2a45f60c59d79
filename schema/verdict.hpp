#pragma once

#include <optional>
#include <string_view>

namespace lightgap {

// The two Speed of Light figures, and what is measured beside them on every launch.
inline constexpr std::string_view kPercentOfPeak = ".avg.pct_of_peak_sustained_elapsed";
inline constexpr std::string_view kComputeSol = "sm__throughput.avg.pct_of_peak_sustained_elapsed";
inline constexpr std::string_view kMemorySol =
    "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed";
inline constexpr std::string_view kDuration = "gpu__time_duration.sum";
inline constexpr std::string_view kAchievedOccupancy = "sm__warps_active.avg.pct_of_peak_sustained_active";

enum class Verdict { compute, memory, balanced, latency };
enum class Level { poor, fair, good, excellent };

// The thresholds, in percent of peak.
inline constexpr double kBoundAbove = 60;
inline constexpr double kBalancedFrom = 40;
inline constexpr double kComputeLead = 0.5;
inline constexpr double kAttainablePercent = 90;

std::optional<Verdict> classify(std::optional<double> compute_pct, std::optional<double> memory_pct);

// `sol_pct` is the larger of the two figures.
Level level_of(double sol_pct);
double recoverable_share(double sol_pct);

std::string_view name_of(Verdict verdict);
std::string_view name_of(Level level);

}  // namespace lightgap
