// Stream capture: work given to the stream becomes nodes of a graph, and nothing runs.
#include <algorithm>
#include <string>
#include <utility>

#include "tools/simulator/driver/entry.hpp"
#include "tools/simulator/driver/services.hpp"

namespace lightgap::simulator {
namespace {

Stream& stream_to_capture(CUstream handle) {
  Stream& stream = stream_of(handle);
  require(&stream != stream.context->legacy_stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(stream.capture == nullptr, CUDA_ERROR_ILLEGAL_STATE);
  return stream;
}

void open_capture(Stream& stream, Graph& graph, CUstreamCaptureMode mode) {
  static std::uint64_t last_id = 0;
  driver().captures.push_back({&graph, ++last_id, mode, this_thread().id, {&stream}});
  stream.capture = &driver().captures.back();
}

void begin(CUstream handle, CUstreamCaptureMode mode) {
  Stream& stream = stream_to_capture(handle);
  open_capture(stream, add_graph(), mode);
}

void begin_global(CUstream handle) { begin(handle, CU_STREAM_CAPTURE_MODE_GLOBAL); }

void begin_into(CUstream handle, CUgraph graph, const CUgraphNode* dependencies,
                const CUgraphEdgeData* /*edges*/, std::size_t count, CUstreamCaptureMode mode) {
  Stream& stream = stream_to_capture(handle);
  open_capture(stream, driver().graphs.get(graph, CUDA_ERROR_INVALID_VALUE), mode);
  stream.captured_last.assign(dependencies, dependencies + count);
}

void end(CUstream handle, CUgraph* graph) {
  const Stream& stream = stream_of(handle);
  const Capture* capture = stream.capture;
  require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  require(capture->streams.front() == &stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == this_thread().id,
          CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  if (graph != nullptr) {
    *graph = capture->graph->handle;
  }
  for (Stream* member : capture->streams) {
    member->capture = nullptr;
    member->captured_last.clear();
  }
  driver().captures.remove_if([&](const Capture& open) { return &open == capture; });
}

template <typename Value>
void set_if_asked(Value* target, Value value) {
  if (target != nullptr) {
    *target = value;
  }
}

void describe_v3(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                 const CUgraphNode** dependencies, const CUgraphEdgeData** edges, std::size_t* count) {
  const Stream& stream = stream_of(handle);
  require(!legacy_stream_is_blocked(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  at(status) = stream.capture == nullptr ? CU_STREAM_CAPTURE_STATUS_NONE : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  if (stream.capture != nullptr) {
    set_if_asked(id, stream.capture->id);
    set_if_asked(graph, stream.capture->graph->handle);
    set_if_asked(dependencies, stream.captured_last.data());
    set_if_asked<const CUgraphEdgeData*>(edges, nullptr);
    set_if_asked(count, stream.captured_last.size());
  }
}

void describe_v2(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                 const CUgraphNode** dependencies, std::size_t* count) {
  describe_v3(handle, status, id, graph, dependencies, nullptr, count);
}

void describe(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id) {
  describe_v2(handle, status, id, nullptr, nullptr, nullptr);
}

void get_status(CUstream handle, CUstreamCaptureStatus* status) { describe(handle, status, nullptr); }

void exchange_mode(CUstreamCaptureMode* mode) { std::swap(at(mode), this_thread().capture_mode); }

// The rule that cuda.h gives under cuThreadExchangeStreamCaptureMode.
bool forbids_unsafe_calls(const Capture& capture, const ThreadState& thread) {
  if (thread.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) {
    return false;
  }
  if (capture.thread == thread.id) {
    return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
  }
  return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
         thread.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

}  // namespace

void capture_work(Stream& stream, const Work& work) {
  const Node& node = add_node(*stream.capture->graph, work);
  stream.captured_last = {node.handle};
}

void check_capture_allows_waiting() {
  const ThreadState& thread = this_thread();
  for (const Capture& capture : driver().captures) {
    if (forbids_unsafe_calls(capture, thread)) {
      fail_loudly(std::string(thread.call.name) +
                  " is called during stream capture without the relaxed mode, which breaks the capture");
    }
  }
}

bool legacy_stream_is_blocked(const Stream& stream) {
  const auto blocks = [&](const Capture& capture) {
    return std::any_of(capture.streams.begin(), capture.streams.end(), [&](const Stream* member) {
      return member->context->legacy_stream == &stream && member->blocking();
    });
  };
  return std::any_of(driver().captures.begin(), driver().captures.end(), blocks);
}

DRIVER_ENTRY_PTSZ(cuStreamBeginCapture, 1, begin_global)
DRIVER_ENTRY_PTSZ(cuStreamBeginCapture_v2, 2, begin)
DRIVER_ENTRY_PTSZ(cuStreamBeginCaptureToGraph, 6, begin_into)
DRIVER_ENTRY_PTSZ(cuStreamEndCapture, 2, end)
DRIVER_ENTRY_PTSZ(cuStreamIsCapturing, 2, get_status)
DRIVER_ENTRY_PTSZ(cuStreamGetCaptureInfo, 3, describe)
DRIVER_ENTRY_PTSZ(cuStreamGetCaptureInfo_v2, 6, describe_v2)
DRIVER_ENTRY_PTSZ(cuStreamGetCaptureInfo_v3, 7, describe_v3)
DRIVER_ENTRY(cuThreadExchangeStreamCaptureMode, 1, exchange_mode)

}  // namespace lightgap::simulator
