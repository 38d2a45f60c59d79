#pragma once

// What every format says about the run as a whole, worded once.

#include <string>
#include <vector>

#include "collector/model/report.hpp"

namespace lightgap::reporting {

// Over all processes.
struct RunTotals {
  std::vector<std::string> modes;  // Empty for an import.
  std::uint64_t wall_ns = 0;
  std::uint64_t pause_ns = 0;
  std::uint64_t longest_pause_ns = 0;
  std::uint64_t lost_timings = 0;
  std::uint64_t launches_past_limits = 0;
  std::uint64_t skipped_launches = 0;
};

struct Fact {
  std::string label;
  std::string text;
};

// The most promising thing to do.
struct FirstStep {
  const KernelReport* kernel = nullptr;  // Null for a step about the whole run.
  const Finding* finding = nullptr;      // Null if nothing says why the kernel is slow.
};

RunTotals run_totals(const Profile& profile);

// What a reader must know before any figure: that it is simulated, or incomplete.
std::vector<std::string> cautions(const Profile& profile);

// The program, its GPUs and how busy they were, the time, the mode and its cost, and any losses.
std::vector<Fact> summary_facts(const Report& report);

// A kernel near its peak has no recoverable time, yet a finding may show that it does needless work.
double most_to_gain_ns(const KernelReport& row);

std::optional<FirstStep> first_step(const Report& report);

// The step in a sentence or two, without the kernel's name.
std::string step_text(const FirstStep& step);

std::string finding_text(const Finding& finding);

}  // namespace lightgap::reporting
