#pragma once

// The driver calls that the agent hooks, and how to read their parameters.

#include <cupti_callbacks.h>

#include <array>
#include <cstdint>

#include "agent/hooks/launch.hpp"

namespace lightgap::agent {

enum class Call : std::uint8_t {
  none,
  // These give the GPU work.
  launch,
  launch_extended,
  launch_legacy,
  launch_graph,
  copy,
  memset,
  // These matter while dormant too, with --remember-graphs.
  begin_capture,
  end_capture,
  instantiate_graph,
  update_graph,
  destroy_executable,
  // These matter only to a session.
  change_graph,
  start_profiler,
  stop_profiler,
  record_event,
  synchronise,
  share_memory,
  unload,
};

inline bool gives_work(Call call) { return call != Call::none && call <= Call::memset; }
inline bool builds_graphs(Call call) {
  return call >= Call::begin_capture && call <= Call::destroy_executable;
}

struct Hook {
  Call call = Call::none;
  bool per_thread_stream = false;  // A _ptsz entry point, for which stream 0 is the thread's own.
};

// By callback id.
using HookTable = std::array<Hook, 2048>;

// Goes by the loaded CUPTI's own names, so that entry points newer than our headers are hooked too.
HookTable build_hook_table();

// The function that a `launch` or `launch_extended` call runs, which comes first or after the configuration.
inline const void* function_of(Call call, const CUpti_CallbackData& data) {
  return static_cast<const void* const*>(data.functionParams)[call == Call::launch_extended ? 1 : 0];
}

Launch read_launch(Hook hook, const CUpti_CallbackData& data);

// The first parameter of most hooked calls is the handle that they act on.
template <typename Handle>
Handle first_parameter(const CUpti_CallbackData& data) {
  return *static_cast<const Handle*>(data.functionParams);
}

inline driver::Stream named_stream(Hook hook, driver::Stream stream) {
  return stream == nullptr && hook.per_thread_stream ? CU_STREAM_PER_THREAD : stream;
}

CUgraph graph_of_update(const CUpti_CallbackData& data);

inline bool succeeded(const CUpti_CallbackData& data) {
  return data.functionReturnValue == nullptr ||
         *static_cast<const CUresult*>(data.functionReturnValue) == CUDA_SUCCESS;
}

}  // namespace lightgap::agent
