#pragma once

// The catalogue of metric sections.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schema/verdict.hpp"

namespace lightgap {

struct Section {
  std::string_view name;
  std::string_view summary;
  // Whole CUPTI metric names, most telling first. Where chips name one quantity differently, an entry
  // lists the names separated by '|', and the first that the chip has is collected. An entry
  // "breakdown:NAME" stands for the constituents of the throughput NAME.
  std::vector<std::string> metrics;
};

std::span<const Section> all_sections();

// The sections that --section (a name or "regex:...") and --set values select, in catalogue order.
// Throws Error, with the nearest valid name.
std::vector<const Section*> select_sections(std::span<const std::string> sections,
                                            std::span<const std::string> sets);

const Section& speed_of_light_section();

// What to measure next for a kernel with this verdict.
std::vector<const Section*> sections_called_for(Verdict verdict);

}  // namespace lightgap
