// One kernel that memory limits and one that arithmetic limits, with a warm-up that the profiler can
// leave out:
//
//   lightgap run --profile-from-start off -- build/samples/basic
//   lightgap run --nvtx-include step/ --simulate samples/driver/basic.json -- build/samples/basic
#include <cudaProfiler.h>

#include "samples/driver/gpu.hpp"

namespace {

constexpr const char* kPtx = R"ptx(
.version 7.0
.target sm_75
.address_size 64

// values[i] += 1
.visible .entry add_one(.param .u64 values) {
  .reg .u32 %block, %threads, %index;
  .reg .u64 %address;
  .reg .f32 %value;
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %index, %tid.x;
  mad.lo.u32 %index, %block, %threads, %index;
  ld.param.u64 %address, [values];
  cvta.to.global.u64 %address, %address;
  mad.wide.u32 %address, %index, 4, %address;
  ld.global.f32 %value, [%address];
  add.f32 %value, %value, 1.0;
  st.global.f32 [%address], %value;
  ret;
}

// Repeats x = x / 2 + 1 on values[i], which settles at 2.
.visible .entry iterate(.param .u64 values, .param .u32 rounds) {
  .reg .u32 %block, %threads, %index, %left;
  .reg .u64 %address;
  .reg .f32 %value;
  .reg .pred %more;
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %index, %tid.x;
  mad.lo.u32 %index, %block, %threads, %index;
  ld.param.u64 %address, [values];
  ld.param.u32 %left, [rounds];
  cvta.to.global.u64 %address, %address;
  mad.wide.u32 %address, %index, 4, %address;
  ld.global.f32 %value, [%address];
next_round:
  fma.rn.f32 %value, %value, 0.5, 1.0;
  sub.u32 %left, %left, 1;
  setp.ne.u32 %more, %left, 0;
  @%more bra next_round;
  st.global.f32 [%address], %value;
  ret;
}
)ptx";

constexpr unsigned kLargeArray = 64U << 20U;
constexpr unsigned kSmallArray = 1U << 20U;
constexpr unsigned kRounds = 4096;
constexpr int kWarmUpSteps = 2;
constexpr int kSteps = 10;

float first_of(CUdeviceptr values) {
  float value = 0;
  CHECK(cuMemcpyDtoH(&value, values, sizeof value));
  return value;
}

}  // namespace

int main() {
  CUmodule module = sample::start_gpu(kPtx);
  const sample::Kernel add_one(module, "add_one", kLargeArray / sample::kThreadsPerBlock);
  const sample::Kernel iterate(module, "iterate", kSmallArray / sample::kThreadsPerBlock);
  const CUdeviceptr counts = sample::zeroed_floats(kLargeArray);
  const CUdeviceptr limits = sample::zeroed_floats(kSmallArray);

  const auto run = [&](const char* phase, int steps) {
    for (int step = 0; step < steps; ++step) {
      const sample::Range range(phase);
      add_one.launch(nullptr, counts);
      iterate.launch(nullptr, limits, kRounds);
    }
    CHECK(cuCtxSynchronize());
  };
  run("warm-up", kWarmUpSteps);
  CHECK(cuProfilerStart());
  run("step", kSteps);
  CHECK(cuProfilerStop());

  std::printf("count %g, limit %g (a GPU gives %d and 2; simulated kernels compute nothing)\n",
              first_of(counts), first_of(limits), kWarmUpSteps + kSteps);
}
