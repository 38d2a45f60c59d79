#include <doctest/doctest.h>
#include <fmt/format.h>

#include <random>

#include "schema/error.hpp"
#include "tests/unit/programs.hpp"

namespace lightgap::testing {
namespace {

// "50 by range: 45 decode, 5 prefill", or "none".
std::string steps_of(const Program& program) {
  const Profile profile = program.profile();
  if (profile.steps.empty()) return "none";
  const StepSeries& series = profile.steps.front();
  constexpr const char* kSources[] = {"annotation", "range", "graph", "repetition"};
  std::string text = fmt::format("{} by {}", series.count, kSources[static_cast<int>(series.source)]);
  for (const StepKind& kind : series.kinds) {
    if (series.kinds.size() > 1)
      text += fmt::format("{} {} {}", &kind == &series.kinds[0] ? ":" : ",", kind.count, kind.name);
  }
  return text;
}

void run_model(Program& p, const std::string& layer, int layers = 6) {
  p.launch("embed");
  p.repeat(layers, [&] { p.launch_all(layer); });
  p.launch_all("head sample");
}

TEST_CASE("steps: repetition finds the step among loops within and around it") {
  Program p;
  std::string expected = "50 by repetition";
  SUBCASE("a plain loop") {
    p.repeat(50, [&] { p.launch_all("a b c"); });
  }
  SUBCASE("one kernel") {
    p.repeat(50, [&] { p.launch("a"); });
  }
  SUBCASE("no kernel comes just once") {
    p.repeat(50, [&] { p.launch_all("a b a c b c a a"); });
  }
  SUBCASE("layers") {
    p.repeat(50, [&] { run_model(p, "norm gemm attention gemm", 32); });
  }
  SUBCASE("start-up and an ending, which share its kernels") {
    p.launch_all("fill fill a init");
    p.repeat(50, [&] { p.launch_all("a b c fill"); });
    p.launch_all("save fill");
  }
  SUBCASE("a start-up that launches more than the steps do") {
    p.repeat(300, [&] { p.launch_all("flush candidate"); });
    p.repeat(50, [&] { p.launch_all("a b c"); });
  }
  SUBCASE("logging in every tenth step") {
    p.repeat(5, [&] {
      p.repeat(10, [&] { run_model(p, "norm gemm attention gemm"); });
      p.launch("log", 5);
    });
  }
  SUBCASE("work that is done twice between the host's waits") {
    p.repeat(50, [&] {
      p.launch_all("a b c a b c");
      p.sync();
    });
  }
  SUBCASE("layers that differ only in shape") {
    p.repeat(50, [&] {
      for (const std::uint32_t grid : {64, 128, 256}) p.launch("gemm", 100, grid);
    });
  }
  SUBCASE("shapes that grow") {
    for (std::uint32_t step = 0; step < 50; ++step) {
      for (const char* name : {"a", "b", "c"}) p.launch(name, 100, 100 + step);
    }
  }
  SUBCASE("layers in ranges, and nothing else") {
    p.repeat(50, [&] {
      for (int layer = 0; layer < 8; ++layer)
        p.range(fmt::format("layers.{}", layer), [&] { p.launch_all("a b c"); });
    });
  }
  SUBCASE("a second stream that overlaps differently each time") {
    std::minstd_rand random(1);
    p.repeat(50, [&] {
      const auto place = random() % 20;
      for (unsigned at = 0; at < 30; ++at) {
        p.launch(fmt::format("k{}", at % 13));
        if (at == place + 5) p.launch_beside("nccl_reduce", 50);
      }
    });
  }
  SUBCASE("prefill and decode") {
    for (const int tokens : {9, 14, 5, 11, 6}) {
      run_model(p, "norm gemm prefill_attention gemm");
      p.repeat(tokens, [&] { run_model(p, "norm gemv paged_attention gemv"); });
    }
    expected += ": 45 decode, 5 prefill";
  }
  SUBCASE("training and evaluation") {
    p.repeat(2, [&] {
      p.repeat(20, [&] { p.launch_all("a b c loss c_backward b_backward a_backward adam"); });
      p.repeat(5, [&] { p.launch_all("a b c"); });
    });
    expected += ": 40 training, 10 evaluation";
  }
  CHECK(steps_of(p) == expected);
}

TEST_CASE("steps: what is no loop of steps has none") {
  Program p;
  SUBCASE("each kernel once") { p.launch_all("a b c d e f g h"); }
  SUBCASE("one kernel after another") {
    for (const char* name : {"a", "b", "c"}) p.repeat(100, [&] { p.launch(name); });
  }
  SUBCASE("a long kernel, then a short one many times") {
    p.repeat(3, [&] { p.launch("long", 1000); });
    p.repeat(200, [&] { p.launch("short", 2); });
  }
  SUBCASE("one pass through a model") {
    p.launch_all("index embed");
    p.repeat(32, [&] { p.launch_all("norm qkv rope attention out norm up act down"); });
    p.launch_all("head softmax argmax");
  }
  SUBCASE("chance") {
    for (const unsigned kernels : {3, 5, 40}) {
      for (const int launches : {60, 3000}) {
        Program chance;
        std::minstd_rand random(kernels);
        chance.repeat(launches, [&] { chance.launch(fmt::format("k{}", random() % kernels)); });
        CHECK(steps_of(chance) == "none");
      }
    }
  }
  CHECK(steps_of(p) == "none");
}

TEST_CASE("steps: the program's own marks come first") {
  Program p;
  const auto in = [&](const std::string& range, const std::string& kernels) {
    p.range(range, [&] { p.launch_all(kernels); });
  };
  std::string expected = "20 by range";
  SUBCASE("a profiler's") {
    for (int step = 0; step < 20; ++step) in(fmt::format("ProfilerStep#{}", step), "a b a b");
    expected = "20 by annotation";
  }
  SUBCASE("any name") {
    p.repeat(20, [&] { in("work", "a b a b"); });
  }
  SUBCASE("numbered") {
    for (int step = 0; step < 20; ++step) in(fmt::format("iteration {}", step), "a b");
  }
  SUBCASE("within epochs, and around layers") {
    p.range("main", [&] {
      p.repeat(2, [&] {
        p.range("epoch", [&] {
          p.repeat(10, [&] { p.range("step", [&] { p.repeat(4, [&] { in("layer", "a b"); }); }); });
        });
      });
    });
  }
  SUBCASE("phases that take turns") {
    p.repeat(20, [&] {
      in("forward", "a b");
      in("backward", "c d e");
      in("optimizer.step", "f");
    });
  }
  SUBCASE("two kinds") {
    p.repeat(2, [&] {
      p.range("request", [&] {
        in("prefill", "a b");
        p.repeat(9, [&] { in("decode", "a b"); });
      });
    });
    expected += ": 18 decode, 2 prefill";
  }
  SUBCASE("two kinds within one range") {
    for (int step = 0; step < 20; ++step)
      p.range("step", [&] { in(step == 0 ? "prefill" : "decode", "a b"); });
    expected += ": 19 decode, 1 prefill";
  }
  SUBCASE("a range that is around a layer") {
    p.repeat(20, [&] {
      p.launch("embed");
      p.repeat(8, [&] { in("mlp", "a b"); });
    });
    expected = "20 by repetition";
  }
  SUBCASE("a graph") {
    SUBCASE("whose launches are marked") {}
    SUBCASE("whose launches are only counted") { p.says_where_graphs_begin = false; }
    p.launch_all("a b a b");
    p.repeat(20, [&] { p.graph("graph 8", [&] { p.launch_all("a b a b"); }); });
    expected = "20 by graph";
  }
  SUBCASE("graphs that are pieces of a step") {
    p.repeat(20, [&] {
      p.graph("graph 1", [&] { p.launch_all("embed a b"); });
      p.launch("attention");
      p.graph("graph 2", [&] { p.launch_all("c d head"); });
    });
    expected = "20 by graph";
  }
  CHECK(steps_of(p) == expected);
}

TEST_CASE("steps: a run of many windows gives every step, in a bounded number of samples") {
  Program p;
  p.repeat(70'000, [&] { p.launch_all("flush candidate", 1); });
  p.repeat(45'000, [&] { p.range("step", [&] { p.launch_all("a b c", 10); }); });
  const StepSeries series = p.profile().steps.at(0);
  CHECK(series.count == 45'000);
  CHECK(series.kinds.at(0).samples.size() <= 4096);
  CHECK(series.kinds.at(0).example.duration_ns() == 33'000);
}

TEST_CASE("steps: a step's parts add up, and idle time has its cause") {
  Program p;
  p.repeat(10, [&] {
    p.range("step", [&] {
      p.range("schedule", [&] { p.pause(900); });
      p.launch("copy", 50);
      p.launch_beside("nccl_reduce", 301);
      p.launch("a", 200);
      p.pause(100);
      p.sync(40);
      p.launch("b", 500);
    });
  });
  const Profile profile = p.profile();
  const StepTime step = profile.steps.at(0).kinds.at(0).example;
  CHECK(std::tuple(step.kernel_ns, step.communication_ns, step.copy_ns) ==
        std::tuple(700'000, 101'000, 50'000));
  CHECK(step.idle_by_cause_ns == std::array<std::uint64_t, 3>{0, 41'000, 901'000});
  CHECK(profile.ranges[step.longest_idle.range].name == "schedule");
  CHECK(profile.range_times[step.longest_idle.range].entries == 10);
  CHECK(profile.range_times[step.longest_idle.range].wall_ns == 9'000'000);
}

TEST_CASE("steps: compiling is warm-up, wherever it falls, and leaves no idle time to be won") {
  Program p;
  p.launch("init", 50'000);
  p.pause(1e6);
  for (int step = 1; step <= 40; ++step) {
    p.launch("a");
    if (step <= 2) p.pause(500'000);
    if (step == 30) p.pause(400'000);
    p.launch("b", 100, step < 30 ? 64 : 96);
    p.launch("c");
  }
  const Profile profile = p.profile();
  const StepSeries& series = profile.steps.at(0);
  CHECK(std::pair(series.count, series.warmup_steps) == std::pair<std::uint64_t, std::uint64_t>(40, 3));
  CHECK(series.warmup_ns == doctest::Approx(2.45e9).epsilon(0.001));
  CHECK(series.kinds.at(0).slowest.duration_ns() == 303'000);
  for (const Kernel& kernel : profile.kernels) {
    CHECK(kernel.idle_before_ns <= 41'000);
    CHECK(kernel.usage.at(0).steady_share() == (kernel.name == "init" ? 0 : 1));
  }
}

TEST_CASE("steps: filters narrow the kernels, and leave the steps whole") {
  const auto profile_with = [](const LaunchFilter& filter) {
    Program p({.keep_spans = true, .filter = filter});
    for (int step = 1; step <= 30; ++step) {
      p.range(step % 10 == 1 ? "prefill" : "decode", [&] {
        p.range("mlp", [&] { p.launch("gemm", step); });
        p.launch("gemm", 1000);
      });
    }
    return p.profile();
  };
  const auto summary = [&](const LaunchFilter& filter) {
    const Profile profile = profile_with(filter);
    const Kernel& gemm = profile.kernels.at(0);
    CHECK(profile.spans.size() == gemm.launches);
    return fmt::format("{} steps, {} launches, {} us", profile.steps.at(0).count, gemm.launches,
                       gemm.durations.total() / 1000);
  };
  CHECK(summary({.nvtx_include = {"mlp/"}}) == "30 steps, 30 launches, 465 us");
  CHECK(summary({.nvtx_exclude = {"mlp", "decode/"}}) == "30 steps, 3 launches, 3000 us");
  CHECK(summary({.steps = StepSelection{4, 5}}) == "2 steps, 4 launches, 2009 us");
  CHECK(summary({.nvtx_include = {"mlp"}, .steps = StepSelection{.kind = "Prefill"}}) ==
        "3 steps, 3 launches, 33 us");
  CHECK(profile_with({.devices = {1}}).kernels.empty());
  CHECK_THROWS_AS(profile_with({.steps = StepSelection{31, 40}}), Error);
  CHECK_THROWS_WITH(profile_with({.steps = StepSelection{.kind = "eval"}}),
                    doctest::Contains("decode, prefill"));
}

TEST_CASE("steps: a graph is named after its range and shape") {
  for (const char* given : {"graph 8", "unnumbered"}) {
    Program p;
    p.repeat(3, [&] {
      p.range("decode", [&] {
        p.graph(given, [&] {
          p.launch("small", 10, 4);
          p.launch("large", 90, 32);
        });
      });
    });
    CHECK(p.profile().kernels.at(0).name == "decode graph (2 kernels, grid 32)");
  }
}

}  // namespace
}  // namespace lightgap::testing
