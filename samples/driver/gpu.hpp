// The few driver calls that every sample makes. A failed call ends the program.
#pragma once

#include <cuda.h>
#include <nvtx3/nvToolsExt.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>

#define CHECK(call) sample::check(call, #call)

namespace sample {

constexpr unsigned kThreadsPerBlock = 256;

inline void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  cuGetErrorName(result, &name);
  std::fprintf(stderr, "%s failed: %s (%d)\n", call, name == nullptr ? "unknown" : name, result);
  std::exit(1);
}

// Makes a device current, sharing them out by rank, and compiles the PTX for it.
inline CUmodule start_gpu(const char* ptx, int rank = 0) {
  int devices = 0;
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CHECK(cuInit(0));
  CHECK(cuDeviceGetCount(&devices));
  CHECK(cuDeviceGet(&device, rank % devices));
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuModuleLoadData(&module, ptx));
  return module;
}

inline CUdeviceptr zeroed_floats(std::size_t count) {
  CUdeviceptr address = 0;
  CHECK(cuMemAlloc(&address, count * sizeof(float)));
  CHECK(cuMemsetD32(address, 0, count));
  return address;
}

class Kernel {
 public:
  Kernel(CUmodule module, const char* name, unsigned grid_x, unsigned grid_y = 1)
      : grid_x_(grid_x), grid_y_(grid_y) {
    CHECK(cuModuleGetFunction(&function_, module, name));
  }

  template <typename... Arguments>
  void launch(CUstream stream, Arguments... arguments) const {
    void* addresses[] = {&arguments...};
    CHECK(cuLaunchKernel(function_, grid_x_, grid_y_, 1, kThreadsPerBlock, 1, 1, 0, stream, addresses,
                         nullptr));
  }

 private:
  CUfunction function_ = nullptr;
  unsigned grid_x_;
  unsigned grid_y_;
};

// Names the launches of a scope for the profiler.
class Range {
 public:
  explicit Range(const char* name) { nvtxRangePushA(name); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range() { nvtxRangePop(); }
};

}  // namespace sample
