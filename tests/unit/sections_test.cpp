#include "schema/sections.hpp"

#include <doctest/doctest.h>

#include "agent/cupti/chip.hpp"
#include "agent/cupti/locate.hpp"
#include "agent/plan/metric_request.hpp"
#include "collector/analysis/constituents.hpp"
#include "schema/error.hpp"
#include "tests/unit/profiles.hpp"

using namespace lightgap;
using testing::mentions;

namespace {

constexpr const char* kChips[] = {"TU104", "GA100", "GA102", "AD102", "GH100", "GB100", "GB202"};

std::string names_of(const std::vector<const Section*>& sections) {
  std::string names;
  for (const Section* section : sections) names.append(names.empty() ? "" : " ").append(section->name);
  return names;
}

std::string selected(const std::vector<std::string>& sections, const std::vector<std::string>& sets = {}) {
  return names_of(select_sections(sections, sets));
}

}  // namespace

TEST_CASE("sections are selected by name, pattern and set, once each") {
  CHECK(selected({"Occupancy", "regex:Sched.*"}, {"basic"}) ==
        "SpeedOfLight LaunchStats Occupancy SchedulerStats");
  CHECK(selected({"regex:SpeedOfLight"}) == "SpeedOfLight");
  CHECK(select_sections({}, std::vector<std::string>{"full"}).size() == all_sections().size());
  CHECK(select_sections({}, std::vector<std::string>{"roofline"}).size() == 6);
  CHECK(mentions(selected({}, {"detailed"}), "InstructionStats SpeedOfLight_RooflineChart"));
  CHECK_FALSE(mentions(selected({}, {"detailed"}), "Hierarchical"));
  CHECK_THROWS_WITH_AS(selected({"Ocupancy"}), doctest::Contains("Did you mean Occupancy?"), Error);
  CHECK_THROWS_WITH_AS(selected({}, {"ful"}), doctest::Contains("Did you mean full?"), Error);
}

TEST_CASE("each verdict calls for its sections") {
  CHECK(names_of(sections_called_for(Verdict::compute)) == "ComputeWorkloadAnalysis");
  CHECK(names_of(sections_called_for(Verdict::memory)) == "MemoryWorkloadAnalysis");
  CHECK(names_of(sections_called_for(Verdict::balanced)) == "ComputeWorkloadAnalysis MemoryWorkloadAnalysis");
  CHECK(names_of(sections_called_for(Verdict::latency)) ==
        "LaunchStats Occupancy SchedulerStats WarpStateStats");
}

TEST_CASE("CUPTI configures every section on every chip, and every constituent has a label") {
  agent::load_cupti(LIGHTGAP_CUPTI_LIBRARY);
  std::map<std::string, std::size_t> chips_lacking;
  for (const std::string name : kChips) {
    CAPTURE(name);
    agent::Chip chip(name);
    for (const Section& section : all_sections()) {
      CAPTURE(std::string(section.name));
      const agent::ResolvedMetrics resolved = agent::resolve_sections(chip, std::vector{&section});
      CHECK(chip.configure(resolved.metrics).passes >= 1);
      for (const std::string& entry : resolved.lacking) {
        ++chips_lacking[entry];
        CHECK_MESSAGE(
            (mentions(entry, "ops_path_tensor") || mentions(entry, "gmma") || mentions(entry, "imc_miss")),
            entry);
      }
    }

    for (const std::string_view figure : {kComputeSol, kMemorySol}) {
      const std::vector<std::string> constituents = chip.constituents(std::string(figure));
      CHECK(constituents.size() >= 16);
      for (const std::string& metric : constituents) {
        const analysis::ConstituentKind* kind = analysis::find_constituent(metric);
        CHECK_MESSAGE((kind && kind->is_compute() == (figure == kComputeSol)), metric);
      }
    }

    const auto section = agent::resolve_sections(chip, std::vector{&speed_of_light_section()});
    CHECK(chip.configure(section.metrics).passes ==
          chip.configure({testing::kCompute, testing::kMemory, testing::kTime}).passes);
  }
  // An entry that no chip has is a typing mistake.
  for (const auto& lacking : chips_lacking) CHECK_MESSAGE(lacking.second < std::size(kChips), lacking.first);
}
