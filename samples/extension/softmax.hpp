#pragma once

#include <cuda_runtime_api.h>

// The softmax of each row of a contiguous matrix of finite values. Both return the launch's status.
cudaError_t launch_softmax_naive(const float* input, float* output, int rows, int columns,
                                 cudaStream_t stream);
cudaError_t launch_softmax_improved(const float* input, float* output, int rows, int columns,
                                    cudaStream_t stream);
