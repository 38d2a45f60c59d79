#include <doctest/doctest.h>

#include <cmath>
#include <random>
#include <set>

#include "collector/analysis/analyse.hpp"
#include "collector/analysis/diff/diff.hpp"
#include "collector/analysis/diff/shift.hpp"
#include "tests/unit/programs.hpp"

namespace lightgap::testing {
namespace {

using StepBody = std::function<void(Program&, int step)>;

enum class Marks { none, range, annotation };

Report run_of(Marks marks, int steps, const StepBody& body, bool complete = true) {
  Program p;
  p.begin_process({.complete = complete});
  if (steps > 0) p.launch("set_up", 5000);
  p.pause(300'000);
  for (int step = 0; step < steps; ++step) {
    if (marks == Marks::none) {
      body(p, step);
    } else {
      p.range(marks == Marks::range ? "step" : "ProfilerStep#" + std::to_string(step),
              [&] { body(p, step); });
    }
    p.sync();
  }
  Profile profile = p.profile();
  profile.complete = complete;
  return analyse(std::make_shared<const Profile>(std::move(profile)));
}

std::string status_of(const Diff& diff) { return diff.obstacle ? "error" : fails(diff) ? "fails" : "passes"; }

// The usual step, but for its middle.
StepBody with_middle(const StepBody& middle) {
  return [=](Program& p, int step) {
    p.launch("embed", 200);
    middle(p, step);
    p.launch("head", 300);
  };
}

StepBody with_kernels(const std::string& names, double us = 1000) {
  return with_middle([=](Program& p, int) { p.launch_all(names, us); });
}

TEST_CASE("gate: the table of cases, however steps are marked") {
  StepBody before = with_kernels("attention");
  StepBody after = before;
  int steps_after = 30;
  bool is_complete = true;
  std::string expected = "fails";
  std::string cause;
  const auto varying = [](double scale, int stride) {
    return with_middle([=](Program& p, int step) {
      p.launch("attention", scale * 500 * (1 + step * stride % 30 * 9.0 / 29));
    });
  };
  SUBCASE("a kernel is launched three times") {
    after = with_kernels("attention attention attention");
    cause = "attention +2.00 ms (1 → 3 launches a step)";
  }
  SUBCASE("all is done twice") {
    after = [&](Program& p, int step) { p.repeat(2, [&] { before(p, step); }); };
  }
  SUBCASE("a kernel that varies tenfold is 40% slower") {
    before = varying(1, 7);
    SUBCASE("with the same inputs") { after = varying(1.4, 7); }
    SUBCASE("with them in another order") { after = varying(1.4, 11); }
  }
  SUBCASE("a kernel of two sizes is 40% slower, in a run with more of the small ones") {
    const auto sized = [](double scale, int large_in_ten) {
      return with_middle([=](Program& p, int step) {
        p.launch("attention", scale * (step * 7 % 10 < large_in_ten ? 5000 : 500));
      });
    };
    before = sized(1, 5);
    after = sized(1.4, 4);
    SUBCASE("as said") {}
    SUBCASE("or only the mix differs") { std::tie(after, expected) = std::pair(sized(1, 6), "passes"); }
  }
  SUBCASE("a kernel is renumbered and slower") {
    before = with_kernels("triton_poi_fused_add_7", 100);
    after = with_kernels("triton_poi_fused_add_9", 300);
    cause = "triton_poi_fused_add_9 +200 µs";
  }
  SUBCASE("a slower kernel of another name") { after = with_kernels("fallback_softmax fallback_bmm", 800); }
  SUBCASE("the host stalls") {
    after = with_middle([](Program& p, int) {
      p.pause(3000);
      p.launch("attention", 1000);
    });
    cause = "GPU idle +3.00 ms";
  }
  SUBCASE("the host stalls in every fifth step") {
    after = with_middle([](Program& p, int step) {
      p.pause(step % 5 == 2 ? 9000 : 0);
      p.launch("attention", 1000);
    });
    steps_after = 60;
  }
  const auto pausing = [](const std::set<int>& steps, double us) {
    return with_middle([=](Program& p, int step) {
      p.pause(steps.contains(step) ? us : 0);
      p.launch("attention", 1000);
    });
  };
  SUBCASE("a busy host pauses in a few more steps") {
    std::tie(after, expected) = std::pair(pausing({7, 10, 12, 17, 21, 25, 28}, 20'000), "passes");
  }
  SUBCASE("it pauses in far more") { after = pausing({7, 9, 10, 12, 15, 17, 20, 21, 23, 25, 28, 29}, 5000); }
  SUBCASE("its pauses are as many, and much longer") {
    before = pausing({7, 10, 12, 15, 17, 21, 23, 25, 28}, 2000);
    after = pausing({7, 9, 12, 14, 18, 20, 22, 24, 27, 29}, 30'000);
  }
  SUBCASE("nothing was launched") { std::tie(steps_after, expected) = std::pair(0, "error"); }
  SUBCASE("the run was killed") {
    std::tie(is_complete, steps_after, expected) = std::tuple(false, 15, "error");
  }
  SUBCASE("three times as many steps") { std::tie(steps_after, expected) = std::pair(90, "passes"); }
  SUBCASE("a long kernel gains and a tiny one loses") {
    const auto both = [](double long_us, double short_us) {
      return with_middle([=](Program& p, int) {
        p.launch("gemm", long_us);
        p.launch("bias", short_us);
      });
    };
    std::tie(before, after, expected) = std::tuple(both(4000, 2), both(3600, 2.3), "passes");
    CHECK(fails(compare(run_of(Marks::none, 30, before), run_of(Marks::none, 30, after),
                        {.fail_kernel_above_pct = 5})));
  }
  SUBCASE("one pause, as for a checkpoint") {
    after = with_middle([](Program& p, int step) {
      p.pause(step == 20 ? 2e6 : 0);
      p.launch("attention", 1000);
    });
    expected = "passes";
  }
  for (const Marks marks : {Marks::none, Marks::range, Marks::annotation}) {
    CAPTURE(static_cast<int>(marks));
    const Diff diff = compare(run_of(marks, 30, before), run_of(marks, steps_after, after, is_complete),
                              {.fail_above_pct = 5});
    CHECK(status_of(diff) == expected);
    if (!cause.empty()) CHECK(diff.steps.at(0).remarks.at(0) == cause);
  }
}

TEST_CASE("gate: unrelated programs do not pass") {
  const auto loop = [](const std::string& names) {
    Program p;
    p.repeat(20, [&] { p.launch_all(names); });
    return analyse(std::make_shared<const Profile>(p.profile()));
  };
  CHECK(status_of(compare(loop("a b"), loop("c d"), {.fail_above_pct = 5})) == "error");
}

TEST_CASE("gate: each kind of step is judged by itself, whatever their mix") {
  const auto server = [](int decodes, double prefill_us) {
    Program p;
    p.repeat(6, [&] {
      p.range("prefill", [&] { p.launch_all("a b", prefill_us); });
      p.repeat(decodes, [&] { p.range("decode", [&] { p.launch_all("a b"); }); });
    });
    return analyse(std::make_shared<const Profile>(p.profile()));
  };
  CHECK(status_of(compare(server(30, 1000), server(5, 1000), {.fail_above_pct = 5})) == "passes");
  const Diff diff = compare(server(5, 1000), server(30, 1200), {.fail_above_pct = 5});
  CHECK((diff.steps.at(0).name == "prefill" && diff.steps[0].fails && !diff.steps.at(1).fails));
}

// `tools/dev bench gate` measures the rates through the whole command.
TEST_CASE("gate: noise raises few alarms, and hides few regressions") {
  std::mt19937 random(1);
  const auto steps = [&](double scale, double noise) {
    diffing::StepValues figures;
    for (std::uint64_t step = 0; step < 50; ++step) {
      figures.values.push_back(scale * 1e6 * std::exp(std::normal_distribution(0.0, noise)(random)));
      figures.numbers.push_back(step);
    }
    return figures;
  };
  const auto failures_in_500 = [&](double scale, double noise) {
    int failures = 0;
    for (int pair = 0; pair < 500; ++pair) {
      const auto shift = diffing::shift_between(steps(1, noise), steps(scale, noise), {.threshold_pct = 5});
      failures += shift->is_slower() && shift->change_pct() > 5 ? 1 : 0;
    }
    return failures;
  };
  CHECK(failures_in_500(1, 0.5) < 5);
  CHECK(failures_in_500(1.1, 0.08) >= 475);
}

}  // namespace
}  // namespace lightgap::testing
