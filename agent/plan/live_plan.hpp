#pragma once

// Packs metrics into groups that each take one pass, so that no kernel has to run twice.

#include <span>
#include <string>
#include <vector>

#include "agent/cupti/chip.hpp"

namespace lightgap::agent {

struct LivePlan {
  std::vector<CounterConfig> groups;     // Most telling first. Each holds the duration.
  std::vector<std::string> replay_only;  // Metrics that need several passes even alone, or patch the kernel.
};

// Groups for the constituents of both Speed of Light figures, and the rest of that section.
LivePlan plan_speed_of_light(Chip& chip);

// Groups for any whole metric names. A metric is never split, so a ratio's inputs share a pass.
LivePlan plan_groups(Chip& chip, std::span<const std::string> metrics);

}  // namespace lightgap::agent
