// A toy language model's decode step, with the shape of a real one: the layers run as one CUDA graph,
// sampling runs outside it, and the host waits for each step's tokens.
#pragma once

#include <string>

#include "samples/driver/gpu.hpp"

namespace sample {

inline constexpr const char* kDecoderPtx = R"ptx(
.version 7.0
.target sm_75
.address_size 64

// output[sequence][column] = sum over rows of input[sequence][row] * weights[row][column]
.visible .entry project(.param .u64 output, .param .u64 input, .param .u64 weights, .param .u32 width) {
  .reg .u32 %block, %threads, %column, %width, %first, %left;
  .reg .u64 %output, %input, %weight;
  .reg .f32 %sum, %x, %w;
  .reg .pred %more;
  ld.param.u64 %output, [output];
  ld.param.u64 %input, [input];
  ld.param.u64 %weight, [weights];
  ld.param.u32 %width, [width];
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %column, %tid.x;
  mad.lo.u32 %column, %block, %threads, %column;
  mov.u32 %first, %ctaid.y;
  mul.lo.u32 %first, %first, %width;
  mad.wide.u32 %input, %first, 4, %input;
  mad.wide.u32 %weight, %column, 4, %weight;
  mov.f32 %sum, 0.0;
  mov.u32 %left, %width;
next_row:
  ld.f32 %x, [%input];
  ld.f32 %w, [%weight];
  fma.rn.f32 %sum, %x, %w, %sum;
  add.u64 %input, %input, 4;
  mad.wide.u32 %weight, %width, 4, %weight;
  sub.u32 %left, %left, 1;
  setp.ne.u32 %more, %left, 0;
  @%more bra next_row;
  add.u32 %first, %first, %column;
  mad.wide.u32 %output, %first, 4, %output;
  st.f32 [%output], %sum;
  ret;
}

// output[i] = max(input[i], 0)
.visible .entry activate(.param .u64 output, .param .u64 input) {
  .reg .u32 %block, %threads, %index;
  .reg .u64 %output, %input;
  .reg .f32 %x;
  ld.param.u64 %output, [output];
  ld.param.u64 %input, [input];
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %index, %tid.x;
  mad.lo.u32 %index, %block, %threads, %index;
  mad.wide.u32 %input, %index, 4, %input;
  mad.wide.u32 %output, %index, 4, %output;
  ld.f32 %x, [%input];
  max.f32 %x, %x, 0.0;
  st.f32 [%output], %x;
  ret;
}

// tokens[sequence] = the column of the sequence's highest score. One thread takes each sequence.
.visible .entry pick_token(.param .u64 tokens, .param .u64 scores, .param .u32 width, .param .u32 batch) {
  .reg .u32 %sequence, %batch, %width, %first, %column, %token;
  .reg .u64 %token_address, %score_address;
  .reg .f32 %score, %best;
  .reg .pred %idle, %better, %more;
  ld.param.u32 %batch, [batch];
  mov.u32 %sequence, %tid.x;
  setp.ge.u32 %idle, %sequence, %batch;
  @%idle ret;
  ld.param.u64 %token_address, [tokens];
  ld.param.u64 %score_address, [scores];
  ld.param.u32 %width, [width];
  mul.lo.u32 %first, %sequence, %width;
  mad.wide.u32 %score_address, %first, 4, %score_address;
  ld.f32 %best, [%score_address];
  mov.u32 %token, 0;
  mov.u32 %column, 0;
next_column:
  ld.f32 %score, [%score_address];
  setp.gt.f32 %better, %score, %best;
  selp.f32 %best, %score, %best, %better;
  selp.u32 %token, %column, %token, %better;
  add.u64 %score_address, %score_address, 4;
  add.u32 %column, %column, 1;
  setp.ne.u32 %more, %column, %width;
  @%more bra next_column;
  mad.wide.u32 %token_address, %sequence, 4, %token_address;
  st.u32 [%token_address], %token;
  ret;
}
)ptx";

class Decoder {
 public:
  static constexpr unsigned kBatch = 32;

  explicit Decoder(int rank) : module_(start_gpu(kDecoderPtx, rank)) {
    CHECK(cuMemAllocHost(&host_tokens_, kTokenBytes));
    CHECK(cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING));
    CHECK(cuCtxSynchronize());
    capture_layers();
  }

  void step() const {
    const Range range("decode");
    CHECK(cuGraphLaunch(layers_, stream_));
    {
      const Range sampling("sample");
      pick_token_.launch(stream_, tokens_, state_, kWidth, kBatch);
      CHECK(cuMemcpyDtoHAsync(host_tokens_, tokens_, kTokenBytes, stream_));
    }
    CHECK(cuStreamSynchronize(stream_));
  }

 private:
  static constexpr unsigned kWidth = 4096;
  static constexpr unsigned kLayers = 8;
  static constexpr std::size_t kLayerWeights = std::size_t{kWidth} * kWidth;
  static constexpr std::size_t kTokenBytes = kBatch * sizeof(unsigned);

  void capture_layers() {
    const Kernel project(module_, "project", kWidth / kThreadsPerBlock, kBatch);
    const Kernel activate(module_, "activate", kBatch * kWidth / kThreadsPerBlock);
    CUgraph graph = nullptr;
    CHECK(cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (unsigned layer = 0; layer < kLayers; ++layer) {
      const Range range(("layer " + std::to_string(layer)).c_str());
      const CUdeviceptr weights = weights_ + layer * kLayerWeights * sizeof(float);
      project.launch(stream_, projected_, state_, weights, kWidth);
      activate.launch(stream_, state_, projected_);
    }
    CHECK(cuStreamEndCapture(stream_, &graph));
    CHECK(cuGraphInstantiate(&layers_, graph, 0));
    CHECK(cuGraphDestroy(graph));
  }

  CUmodule module_;
  Kernel pick_token_{module_, "pick_token", 1};
  CUdeviceptr weights_ = zeroed_floats(kLayers * kLayerWeights);
  CUdeviceptr state_ = zeroed_floats(std::size_t{kBatch} * kWidth);
  CUdeviceptr projected_ = zeroed_floats(std::size_t{kBatch} * kWidth);
  CUdeviceptr tokens_ = zeroed_floats(kBatch);
  void* host_tokens_ = nullptr;
  CUstream stream_ = nullptr;
  CUgraphExec layers_ = nullptr;
};

}  // namespace sample
