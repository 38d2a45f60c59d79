#pragma once

// The parts of a text or Markdown report. Each writes nothing if it has nothing to say.

#include <span>

#include "collector/report/page.hpp"

namespace lightgap::reporting {

// Longer tables say how many rows they leave out.
inline constexpr std::size_t kMostRows = 40;

void write_ranking(Page& page, const Report& report, std::span<const std::string> names);
void write_graphs(Page& page, const Report& report);
void write_ranges(Page& page, const Report& report, std::span<const std::string> names);
void write_nearest_roofs(Page& page, const Report& report, std::span<const std::string> names);
void write_ranks(Page& page, const Report& report);
void write_devices(Page& page, const Profile& profile);
void write_processes(Page& page, const Profile& profile);
void write_skipped(Page& page, const Profile& profile);

// Everything about one row, with the metrics behind each statement.
void write_kernel(Page& page, const KernelReport& row, const std::string& name, const Profile& profile);

// "floor 12.0 µs", "2.50× the floor", "1.10× the expected traffic": those that are known.
std::vector<std::string> theory_phrases(const Theory& theory);

// Writes the first `most` rows, and says how many are left.
void write_table(Page& page, Table table, std::size_t most = kMostRows);

}  // namespace lightgap::reporting
