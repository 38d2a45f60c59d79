// The kernel that both samples profile, for C and C++. A failed driver call ends the program.
#pragma once

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

enum { kFillCount = 64 << 20, kFillLaunches = 20 };

static const char kFillPtx[] =
    ".version 7.0\n"
    ".target sm_75\n"
    ".address_size 64\n"
    ".visible .entry fill(.param .u64 words) {\n"
    "  .reg .u32 %r<3>;\n"
    "  .reg .u64 %word;\n"
    "  ld.param.u64 %word, [words];\n"
    "  mov.u32 %r0, %ctaid.x;\n"
    "  mov.u32 %r1, %ntid.x;\n"
    "  mov.u32 %r2, %tid.x;\n"
    "  mad.lo.u32 %r0, %r0, %r1, %r2;\n"
    "  mad.wide.u32 %word, %r0, 4, %word;\n"
    "  st.u32 [%word], %r0;\n"
    "  ret;\n"
    "}\n";

struct Fill {
  CUfunction function;
  CUdeviceptr words;
};

static inline void check_cuda(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  fprintf(stderr, "a CUDA call failed with code %d\n", (int)result);
  exit(1);
}

static inline struct Fill prepare_fill(void) {
  struct Fill fill = {NULL, 0};
  CUdevice device = 0;
  CUcontext context = NULL;
  CUmodule module = NULL;
  check_cuda(cuInit(0));
  check_cuda(cuDeviceGet(&device, 0));
  check_cuda(cuDevicePrimaryCtxRetain(&context, device));
  check_cuda(cuCtxSetCurrent(context));
  check_cuda(cuModuleLoadData(&module, kFillPtx));
  check_cuda(cuModuleGetFunction(&fill.function, module, "fill"));
  check_cuda(cuMemAlloc(&fill.words, kFillCount * sizeof(unsigned)));
  return fill;
}

static inline void launch_fills(struct Fill fill, unsigned threads) {
  void* arguments[] = {&fill.words};
  for (int launch = 0; launch < kFillLaunches; ++launch) {
    check_cuda(
        cuLaunchKernel(fill.function, kFillCount / threads, 1, 1, threads, 1, 1, 0, NULL, arguments, NULL));
  }
}
