#include "agent/measure/schedule.hpp"

#include <doctest/doctest.h>

#include "agent/graphs/layouts.hpp"
#include "agent/measure/pacing.hpp"

namespace lightgap::agent {
namespace {

constexpr std::uint64_t kOneSecond = 1000 * kMillisecond;

struct Scheduling {
  explicit Scheduling(Options given = {}) : options(std::move(given)) {}

  Kernel& add(const char* name, double duration_ns, std::uint32_t blocks = 1) {
    Kernel& kernel = catalogue.kernel({.handle = name, .shape = {.grid = {blocks, 1, 1}}}, name);
    kernel.progress = {.compute_pct = 90, .memory_pct = 10, .counter_duration_ns = duration_ns};
    return kernel;
  }

  // The group that the launch was measured with, or a dash.
  char launch(Kernel& kernel) {
    const auto group = schedule.choose_group(kernel, rotation, configured);
    ++kernel.launches;
    if (!group) return '-';
    configured = group;
    schedule.count_measurement(kernel, group);
    return static_cast<char>('0' + *group);
  }

  Options options;
  Selector selector{options};
  Catalogue catalogue{selector, FilterMode::global};
  Schedule schedule{options, catalogue};
  Rotation rotation{.for_all = {0, 1, 2}, .by_verdict = {{{7}, {8}, {7, 8}, {9}}}};
  std::optional<std::size_t> configured;
};

TEST_CASE("a major kernel gets its sections and repeats, and a minor one a single round") {
  Scheduling scene;
  Kernel& major = scene.add("major", 1e6);
  Kernel& minor = scene.add("minor", 1e3);
  std::string of_major, of_minor;
  for (int step = 0; step < 18; ++step) {
    of_major += scene.launch(major);
    of_minor += scene.launch(minor);
  }
  CHECK(of_major.starts_with("01-27-"));
  for (const char group : {'0', '1', '2', '7'})
    CHECK(std::count(of_major.begin(), of_major.end(), group) == 3);
  std::erase(of_minor, '-');
  CHECK(of_minor == "0120");
}

TEST_CASE("a frequent kernel leaves the configured group to a rare one for a while") {
  Scheduling scene;
  Kernel& frequent = scene.add("frequent", 1e5);
  Kernel& rare = scene.add("rare", 1e5);
  frequent.launches = rare.launches = 100;
  const std::string groups = {scene.launch(frequent), scene.launch(rare), scene.launch(frequent),
                              scene.launch(frequent), scene.launch(frequent)};
  CHECK(groups == "001-2");
}

TEST_CASE("the kernel that holds the time is favoured, until it has had many measurements") {
  Scheduling scene;
  Kernel& big = scene.add("big", 1e6);
  Kernel& small = scene.add("small", 1e5);
  big.launches = small.launches = 100;
  scene.schedule.survey(true);
  CHECK((big.progress.favoured && !small.progress.favoured));
  big.progress.measured = 30;
  scene.schedule.survey(true);
  CHECK((!big.progress.favoured && small.progress.favoured));
}

TEST_CASE("pauses never add up to more than the budget and one pause") {
  constexpr double kPauseNs = 3.0 * kMillisecond;
  Pacing pacing({.budget_pct = 2, .allowance_ms = 30}, 0);
  double paused_ns = 0;
  for (std::uint64_t now = 0; now < 10 * kOneSecond; now += kMillisecond / 10) {
    if (pacing.next_affordable(now) > now) continue;
    now += static_cast<std::uint64_t>(kPauseNs);
    pacing.measured(kPauseNs, now);
    paused_ns += kPauseNs;
    REQUIRE(paused_ns <= 30.0 * kMillisecond + 0.02 * static_cast<double>(now) + kPauseNs);
  }
  CHECK(paused_ns > 200.0 * kMillisecond);
}

TEST_CASE("an idle hour does not earn a long stall") {
  CHECK(Budget(1, 0, 0).left_ns(3600 * kOneSecond) == Budget::kMostSavedNs);
}

TEST_CASE("waits that time out grow longer and rarer, and leave budget for other kernels") {
  Scheduling scene;
  Kernel& stuck = scene.add("stuck", 1e5);
  Pacing pacing({}, 0);
  std::vector<std::uint64_t> waits_ms;
  for (; stuck.launches < 100; ++stuck.launches) {
    if (Pacing::backs_off(stuck)) continue;
    const std::uint64_t wait_ns = pacing.longest_wait_in_budget(stuck, 0);
    waits_ms.push_back(wait_ns / kMillisecond);
    pacing.paused(static_cast<double>(wait_ns), 0);
    pacing.waited_in_vain(stuck, static_cast<double>(wait_ns), 0);
  }
  CHECK(waits_ms == std::vector<std::uint64_t>{25, 50, 0, 0, 0, 0});
  CHECK(pacing.next_affordable(0) == 0);
}

TEST_CASE("a graph's ranges are trusted only one for one") {
  Scheduling scene;
  const Layout layout{.kernels = {{.kernel = &scene.add("a", 0, 8), .duration_ns = 50'000},
                                  {.kernel = &scene.add("b", 0, 4), .duration_ns = 50'000}},
                      .is_chain = true};
  const auto match = [&](const std::vector<RangeIdentity>& ranges) { return match_ranges(layout, ranges); };
  CHECK(match({{48'000, 8}, {52'000, 4}}) == std::vector{true, true});
  CHECK(match({{48'000, 0}, {52'000, 0}}) == std::vector{false, false});
  CHECK_FALSE(match({{52'000, 4}, {48'000, 8}}));
  CHECK_FALSE(match({{48'000, 8}}));
  CHECK_FALSE(match({{48'000, 8}, {500'000, 4}}));
}

}  // namespace
}  // namespace lightgap::agent
