// Registers the kernels as torch.ops.lightgap_sample.naive and .improved.

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

#include <climits>

#include "softmax.hpp"

namespace {

at::Tensor softmax(const at::Tensor& input, decltype(launch_softmax_naive) launch) {
  TORCH_CHECK(
      input.is_cuda() && input.scalar_type() == at::kFloat && input.dim() == 2 && input.is_contiguous(),
      "The input must be a contiguous float32 matrix on a GPU.");
  TORCH_CHECK(input.numel() <= INT_MAX / 2, "The input must have fewer than 2^30 elements.");
  const c10::cuda::CUDAGuard on_device(input.device());
  at::Tensor output = at::empty_like(input);
  if (input.numel() == 0) return output;
  C10_CUDA_CHECK(launch(input.data_ptr<float>(), output.data_ptr<float>(), static_cast<int>(input.size(0)),
                        static_cast<int>(input.size(1)), c10::cuda::getCurrentCUDAStream()));
  return output;
}

at::Tensor naive(const at::Tensor& input) { return softmax(input, launch_softmax_naive); }
at::Tensor improved(const at::Tensor& input) { return softmax(input, launch_softmax_improved); }

}  // namespace

TORCH_LIBRARY(lightgap_sample, library) {
  library.def("naive", naive);
  library.def("improved", improved);
}
