#include <doctest/doctest.h>

#include "schema/error.hpp"
#include "tests/unit/profiles.hpp"

using namespace lightgap;
using namespace lightgap::testing;
using doctest::Approx;

namespace {

// hopper()'s peaks: 5,120 bits at twice 2.5 GHz, and 132 SMs of 128 lanes at 2 GHz.
constexpr double kDramPeak = 3.2e12;
constexpr double kFp32Peak = 132 * 128 * 2 * 2e9;

// 100 µs in which DRAM moves 160 MB: half its peak.
Metrics with_traffic(Metrics metrics) {
  metrics.insert({{kTime, 100'000}, {"dram__bytes_read.sum", 100e6}, {"dram__bytes_write.sum", 60e6}});
  return metrics;
}

std::string count(const std::string& instruction) {
  return "smsp__sass_thread_inst_executed_op_" + instruction + "_pred_on.sum";
}

}  // namespace

TEST_CASE("a roofline point has its intensity, ridge, side and distance") {
  const KernelReport row = row_of(kernel_with({with_traffic({{count("ffma"), 100e6},
                                                             {count("fadd"), 120e6},
                                                             {count("dfma"), 0},
                                                             {"lts__t_sectors.sum", 1e5},
                                                             {"lts__t_sectors.sum.peak_sustained", 200},
                                                             {"lts__cycles_elapsed.avg.per_second", 1e9}})}));
  REQUIRE(row.roofline.size() == 2);
  const RooflinePoint& l2 = row.roofline[0];
  CHECK(l2.level == "L2");
  CHECK(l2.intensity == Approx(100));
  CHECK_FALSE(l2.memory_side);
  CHECK(l2.pct_of_roof == Approx(100 * 3.2e12 / kFp32Peak));
  const RooflinePoint& dram = row.roofline[1];
  CHECK(dram.precision == "fp32");
  CHECK(dram.intensity == Approx(2));
  CHECK(dram.ridge == Approx(kFp32Peak / kDramPeak));
  CHECK(dram.memory_side);
  CHECK(dram.pct_of_roof == Approx(50));
}

TEST_CASE("recorded peaks and clocks win over the device's nominal ones") {
  const KernelReport row = row_of(
      kernel_with({with_traffic({{count("hfma"), 1e6},
                                 {"sm__sass_thread_inst_executed_op_hfma_pred_on.sum.peak_sustained", 1000},
                                 {"sm__cycles_elapsed.avg.per_second", 1e9},
                                 {"dram__bytes.sum.peak_sustained", 1000},
                                 {"dram__cycles_elapsed.avg.per_second", 2e9}})}));
  CHECK(row.roofline.at(0).achieved_per_second == Approx(4e10));
  CHECK(row.roofline.at(0).peak_per_second == Approx(4e12));
  CHECK(row.roofline.at(0).peak_bytes_per_second == Approx(2e12));
}

TEST_CASE("tensor work is held against the dense peak unless it beats it") {
  const auto peak_for = [](double operations) {
    return row_of(
               kernel_with({with_traffic({{"sm__ops_path_tensor_src_bf16_dst_fp32.sum", operations},
                                          {"sm__ops_path_tensor_src_bf16_dst_fp32.sum.peak_sustained", 1e6},
                                          {"sm__cycles_elapsed.avg.per_second", 1e9}})}))
        .roofline.at(0)
        .peak_per_second;
  };
  CHECK(peak_for(4e10) == Approx(5e14));
  CHECK(peak_for(7e10) == Approx(1e15));
}

TEST_CASE("an expectation gives the floor and the excess traffic") {
  const Kernel kernel = kernel_with({with_traffic({{pct("dram__cycles_active"), 50}})});
  const KernelReport row = row_of(kernel, {.expectations = {"regex:^wo:flops=1e6,bytes=80e6"}});
  CHECK(*row.theory->floor_ns == Approx(25'000));
  CHECK(*row.theory->time_over_floor == Approx(4));
  CHECK(row.theory->traffic_over_expected == 2);
  CHECK(ids_of(row.findings) == "excess-traffic");

  CHECK(*row_of(kernel, {.expectations = {"work:flops=1e9"}}).theory->floor_ns == Approx(1e18 / kFp32Peak));
  CHECK(*row_of(kernel, {.expectations = {"work:flops=1e9,precision=fp64"}}).theory->floor_ns ==
        Approx(2e18 / kFp32Peak));
  CHECK(row_of(kernel_with({{{pct("sm__pipe_tensor_cycles_active"), 40}}}),
               {.expectations = {"work:flops=1e9"}})
            .theory->precision == "tensor");
}

TEST_CASE("an expectation that cannot be met with a figure says so") {
  Profile profile = profile_of({kernel_with({})});
  CHECK(note_in(report_on(profile, {.expectations = {"absent:bytes=1"}}).notes, "expect-unmatched"));
  profile.devices[0].attributes.clear();
  const Report report = report_on(profile, {.expectations = {"wor:bytes=1"}});
  CHECK_FALSE(report.kernels[0].theory->floor_ns);
  CHECK(note_in(report.notes, "floor-unknown"));
}

TEST_CASE("a mistyped expectation is refused") {
  for (const char* text : {"flops=1", ":flops=1", "k:", "k:flop=1", "k:flops", "k:flops=-1", "k:flops=2G",
                           "k:bytes=nan", "k:bytes=0", "k:flops=1,precision=fp7", "regex:(:flops=1"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(validate({.expectations = {text}}), Error);
  }
  CHECK_NOTHROW(validate({.expectations = {"ns::kernel: flops=0, bytes=1e3"}}));
}
