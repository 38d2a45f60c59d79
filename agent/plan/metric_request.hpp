#pragma once

#include <span>
#include <string>
#include <vector>

#include "agent/cupti/chip.hpp"
#include "schema/sections.hpp"

namespace lightgap::agent {

struct ResolvedMetrics {
  std::vector<std::string> metrics;  // Whole names that the chip has, without repeats.
  std::vector<std::string> lacking;  // Section entries that it does not.
};

ResolvedMetrics resolve_sections(Chip& chip, std::span<const Section* const> sections);

// Expands --metrics values: whole names, names without their suffix, regex: and breakdown:.
// Throws Error, with the nearest valid name, for one that the chip lacks.
std::vector<std::string> resolve_metrics(Chip& chip, std::span<const std::string> requests);

}  // namespace lightgap::agent
