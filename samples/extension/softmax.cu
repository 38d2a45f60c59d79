#include <cfloat>

#include "softmax.hpp"

constexpr int kWarpSize = 32;
constexpr int kThreadsPerBlock = 256;

// The first attempt: a thread for each row. Neighbouring threads read addresses a whole row apart, so
// no access is coalesced, and a few thousand rows make too few blocks to fill a GPU.
__global__ void softmax_naive(const float* input, float* output, int rows, int columns) {
  const size_t row = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (row >= static_cast<size_t>(rows)) return;
  input += row * columns;
  output += row * columns;

  float largest = -FLT_MAX;
  for (int column = 0; column < columns; ++column) largest = fmaxf(largest, input[column]);
  float sum = 0;
  for (int column = 0; column < columns; ++column) sum += expf(input[column] - largest);
  for (int column = 0; column < columns; ++column) output[column] = expf(input[column] - largest) / sum;
}

struct Larger {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

struct Plus {
  __device__ float operator()(float a, float b) const { return a + b; }
};

// Combines one value from each thread of the block, and gives every thread the result.
template <typename Combine>
__device__ float across_block(float value, Combine combine) {
  __shared__ float of_warp[kThreadsPerBlock / kWarpSize];
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(0xFFFFFFFF, value, distance));
  }
  if (threadIdx.x % kWarpSize == 0) of_warp[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < kThreadsPerBlock / kWarpSize; ++warp) value = combine(value, of_warp[warp]);
  return value;
}

// The improvement: a block for each row. Neighbouring threads read neighbouring addresses, there are as
// many blocks as rows, and the second and third readings of a row can come from the cache.
__global__ void softmax_improved(const float* __restrict__ input, float* __restrict__ output, int columns) {
  input += size_t{blockIdx.x} * columns;
  output += size_t{blockIdx.x} * columns;

  float largest = -FLT_MAX;
  for (int column = threadIdx.x; column < columns; column += kThreadsPerBlock) {
    largest = fmaxf(largest, input[column]);
  }
  largest = across_block(largest, Larger{});

  float sum = 0;
  for (int column = threadIdx.x; column < columns; column += kThreadsPerBlock)
    sum += expf(input[column] - largest);
  const float scale = 1 / across_block(sum, Plus{});

  for (int column = threadIdx.x; column < columns; column += kThreadsPerBlock) {
    output[column] = expf(input[column] - largest) * scale;
  }
}

cudaError_t launch_softmax_naive(const float* input, float* output, int rows, int columns,
                                 cudaStream_t stream) {
  const int blocks = (rows - 1) / kThreadsPerBlock + 1;
  softmax_naive<<<blocks, kThreadsPerBlock, 0, stream>>>(input, output, rows, columns);
  return cudaGetLastError();
}

cudaError_t launch_softmax_improved(const float* input, float* output, int rows, int columns,
                                    cudaStream_t stream) {
  softmax_improved<<<rows, kThreadsPerBlock, 0, stream>>>(input, output, columns);
  return cudaGetLastError();
}
