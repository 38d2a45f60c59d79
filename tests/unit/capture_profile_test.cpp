#include <doctest/doctest.h>

#include <cmath>

#include "tests/unit/scripted_agent.hpp"

namespace lightgap::testing {

using Kind = ScriptedAgent::Kind;

TEST_CASE("capture: a kernel's launches, undisturbed times and counters") {
  ScriptedAgent agent;
  agent.options = {{"label", "release=a=b"}};
  const auto gemm =
      agent.site({agent.kernel({"_ZN3lib4gemmIfEEvPT_"}), agent.range("attention", agent.range("step"))});
  agent.launch(gemm, 1000, 9000, /*measured=*/true);
  agent.measure(gemm, {{"sm__a", 70}, {"sm__b", std::nan("")}});
  for (const std::uint64_t duration : {100, 300, 200}) agent.launch(gemm, 20000 + duration * 10, duration);
  agent.count(gemm, 1);

  const Profile profile = load_capture(agent.last_frame(), {.keep_spans = true});

  CHECK(profile.complete);
  CHECK(profile.notes.empty());
  CHECK(profile.source == Source::gpu);
  CHECK(profile.processes.at(0).labels.at("release") == "a=b");
  const Kernel& kernel = profile.kernels.at(0);
  CHECK(kernel.name == "gemm");
  CHECK(kernel.launches == 5);
  CHECK(kernel.durations.count() == 3);
  CHECK(kernel.durations.quantile(0.5) == 200);
  CHECK(kernel.samples.at(0).metrics == Metrics{{"sm__a", 70}});
  const Range& range = profile.ranges.at(kernel.usage.at(0).range);
  CHECK(range.name == "attention");
  CHECK(profile.ranges.at(range.parent).name == "step");
  CHECK(profile.devices.at(0).activity->busy_ns == 800);
  REQUIRE(profile.spans.size() == 4);
  CHECK(profile.spans[0].measured);
  CHECK(profile.spans[2].duration_ns == 200);
}

TEST_CASE("capture: processes share a kernel's row only on one GPU and with one shape") {
  ScriptedAgent first(1), second(2);
  std::uint32_t second_grid = 1;
  std::size_t rows = 2;
  SUBCASE("all alike") { rows = 1; }
  SUBCASE("another shape") { second_grid = 2; }
  SUBCASE("another GPU") { second.device_uuid = "GPU-1"; }
  SUBCASE("another host") { second.host = "other"; }
  second.range("unused");
  first.launch(first.site({first.kernel({"add"}), first.range("step")}), 100, 10);
  second.launch(second.site({second.kernel({"add", Kind::kernel, second_grid}), second.range("step")}), 200,
                10);
  for (ScriptedAgent* agent : {&first, &second}) agent->note({"counters-denied", "Denied."});

  const Profile profile = load_capture(second.last_frame() + first.last_frame());

  REQUIRE(profile.kernels.size() == rows);
  CHECK(profile.kernels[0].launches == 2 / rows);
  CHECK(profile.kernels[0].usage.size() == 2 / rows);
  CHECK(profile.ranges.size() == 2);
  CHECK(note_text(profile, "counters-denied") == "Denied.");
}

TEST_CASE("capture: a simulated device makes the profile simulated") {
  ScriptedAgent real(1), simulated(2);
  simulated.device_name = "GH100 (simulated)";
  simulated.device_uuid = "GPU-1";
  CHECK(load_capture(real.last_frame() + simulated.last_frame()).source == Source::simulated);
}

TEST_CASE("capture: a late Tuning moves candidates, fills and lead-ins to the skipped") {
  ScriptedAgent agent;
  const auto winner = agent.kernel({"matmul", Kind::kernel, 64});
  const auto loser = agent.kernel({"matmul", Kind::kernel, 32});
  const auto steady = agent.site({winner});
  const auto loser_first_run = agent.site({loser});
  std::uint64_t now = 0;
  agent.launch(steady, now += 1000, 100);
  agent.launch(loser_first_run, now += 1000, 900);
  agent.measure(loser_first_run, {{"sm__a", 1}});
  for (const auto kernel : {winner, loser, agent.kernel({"fill"})}) {
    const auto trial = agent.site({.kernel = kernel, .burst = 7});
    for (int repeat = 0; repeat < 50; ++repeat) agent.launch(trial, now += 1000, 500);
  }
  for (int repeat = 0; repeat < 40; ++repeat) agent.launch(steady, now += 1000, 100);
  agent.launch(agent.site({.kernel = agent.kernel({"benchmarked"}), .burst = 8}), now + 1000, 10);
  const std::string timings = agent.frame();
  agent.tuning(7, {steady, loser_first_run});

  const Profile profile = load_capture(timings + agent.last_frame());

  REQUIRE(profile.kernels.size() == 2);
  CHECK(profile.kernels[0].launches == 40);
  CHECK(profile.kernels[0].durations.quantile(1) == 100);
  CHECK(profile.kernels[0].usage.at(0).timed_ns == 4000);
  CHECK(profile.kernels[0].samples.empty());
  CHECK(profile.kernels[1].name == "benchmarked");
  REQUIRE(profile.skipped.size() == 2);
  CHECK(profile.skipped[0].name == "matmul");
  CHECK(profile.skipped[0].reason == "autotuning");
  CHECK(profile.skipped[0].launches == 102);
  CHECK(profile.skipped[1].launches == 50);
}

TEST_CASE("capture: a graph takes its nodes' time, and has no row without nodes") {
  ScriptedAgent agent;
  const auto graph = agent.kernel({"graph 1", Kind::graph});
  agent.count(agent.site({graph}), 2);
  agent.count(agent.site_of("graph 2", Kind::graph), 2);
  const auto node_kernel = agent.kernel({"attention"});
  const auto node = agent.site({.kernel = node_kernel, .graph = graph});
  for (std::uint64_t index = 0; index < 6; ++index) agent.launch(node, index * 100, 50);
  agent.launch(agent.site({node_kernel}), 1000, 50);

  const Profile profile = load_capture(agent.last_frame());

  REQUIRE(profile.kernels.size() == 2);
  CHECK(profile.kernels[0].kind == Kernel::Kind::graph);
  CHECK(profile.kernels[0].durations.quantile(0.5) == 150);
  CHECK(profile.kernels[1].launches == 7);
  CHECK(profile.kernels[1].graph_launches == 6);
  CHECK(profile.kernels[1].usage.size() == 1);
}

TEST_CASE("capture: overlaps count once, copies are not idleness, nor is a pause for measuring") {
  ScriptedAgent agent;
  const auto gemm = agent.site_of("gemm");
  const auto reduce = agent.site_of("nccl", Kind::communication);
  agent.launch(gemm, 1000, 100);
  agent.launch(gemm, 1300, 100);
  agent.launch(gemm, 5000, 900, /*measured=*/true);
  agent.measure(gemm, {{"sm__a", 1}}, 1450, 7550);
  agent.launch(gemm, 9010, 100);
  const std::string earlier = agent.frame();
  agent.launch(reduce, 1050, 100);
  agent.time({.start_ns = 1150, .duration_ns = 130, .site = agent.site_of("memcpy", Kind::copy)});

  const Profile profile = load_capture(earlier + agent.last_frame());

  const Activity activity = profile.devices.at(0).activity.value();
  CHECK(activity.busy_ns == 280 + 300);
  CHECK(activity.span_ns == activity.busy_ns + 20 + 50 + 10);
  CHECK(activity.kernel_ns == 500);
  CHECK(activity.communication_ns == 100);
  CHECK(activity.copy_ns == 130);
  REQUIRE(profile.kernels.size() == 2);
  CHECK(profile.kernels[0].idle_before_ns == 80);
}

TEST_CASE("capture: a kernel that was only ever replayed is busy for the time that its counters read") {
  ScriptedAgent agent;
  const auto gemm = agent.site_of("gemm");
  for (const std::uint64_t start : {1000, 2050}) {
    agent.launch(gemm, start, 1000, /*measured=*/true);
    agent.measure(gemm, {{"gpu__time_duration.sum", 100}});
  }
  const Activity activity = load_capture(agent.last_frame()).devices.at(0).activity.value();
  CHECK(activity.kernel_ns == 200);
  CHECK(activity.busy_ns == 200);
  CHECK(activity.span_ns == 250);
}

TEST_CASE("capture: the time between two windows is not idleness, and one process fills another's gaps") {
  ScriptedAgent first(1), second(2);
  std::uint64_t offset = 1000000;
  std::uint64_t span = 600;
  SUBCASE("apart") {}
  SUBCASE("interleaved") { offset = 100, span = 400; }
  const auto mine = first.site_of("add");
  const auto theirs = second.site_of("add");
  for (const std::uint64_t start : {1000, 1200}) {
    first.launch(mine, start, 100);
    second.launch(theirs, start + offset, 100);
  }
  const Activity activity =
      load_capture(first.last_frame() + second.last_frame()).devices.at(0).activity.value();
  CHECK(activity.busy_ns == 400);
  CHECK(activity.span_ns == span);
}

TEST_CASE("capture: an operation that arrives very late still counts as busy time") {
  ScriptedAgent agent;
  const auto add = agent.site_of("add");
  for (std::uint64_t index = 1; index <= 40000; ++index) agent.launch(add, index * 100, 50);
  const std::string earlier = agent.frame();
  agent.launch(add, 160, 30);
  const Activity activity = load_capture(earlier + agent.last_frame()).devices.at(0).activity.value();
  CHECK(activity.busy_ns == 40000 * 50 + 30);
  CHECK(activity.span_ns == 40000 * 100 - 50);
}

}  // namespace lightgap::testing
