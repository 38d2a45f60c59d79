// Turns a plain function into an exported driver entry point, with its CUPTI callbacks:
//
//   void allocate(CUdeviceptr* address, std::size_t bytes);
//   DRIVER_ENTRY(cuMemAlloc_v2, 2, allocate)
//
// The function runs with the driver's lock held. It throws a Refusal or returns a CUresult to fail.
// The compiler checks its signature against cuda.h and against CUPTI's parameter struct.
#pragma once

#include <boost/preprocessor/repetition/enum.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "tools/simulator/driver/state.hpp"
// Needs the types above.
#include <generated_cuda_meta.h>

// CUPTI has no parameter struct for a function without parameters.
struct cuCtxSynchronize_params {};
struct cuProfilerStart_params {};
struct cuProfilerStop_params {};

namespace lightgap::simulator {

struct EntryPoint {
  constexpr EntryPoint(CUpti_CallbackId callback_id, std::string_view symbol)
      : id(callback_id),
        name(symbol.data()),
        per_thread_stream(symbol.ends_with("_ptsz") || symbol.ends_with("_ptds")),
        needs_init(!symbol.starts_with("cuGet") && symbol != "cuInit" && symbol != "cuDriverGetVersion") {}

  CUpti_CallbackId id;
  const char* name;
  bool per_thread_stream;
  bool needs_init;
};

struct Request {
  const EntryPoint& entry;
  const void* parameters;
  CUfunction launched;
  CUresult (*body)(const void* closure);
  const void* closure;
};

CUresult serve(const Request& request) noexcept;

// These fire the subscriber's callback, if it is enabled, and let go of the lock meanwhile.
void announce(CUpti_CallbackIdResource what, const Context* context, void* details = nullptr,
              CUstream stream = nullptr);
void announce(CUpti_CallbackIdSync what, CUpti_SynchronizeData data);

template <typename Parameters, typename Body>
CUresult serve(const EntryPoint& entry, const Parameters& parameters, const Body& body) {
  CUfunction launched = nullptr;
  if constexpr (requires { parameters.f; }) {
    launched = parameters.f;
  }
  const auto run = [](const void* closure) {
    if constexpr (std::is_void_v<std::invoke_result_t<Body>>) {
      (*static_cast<const Body*>(closure))();
      return CUDA_SUCCESS;
    } else {
      return (*static_cast<const Body*>(closure))();
    }
  };
  return serve({entry, std::is_empty_v<Parameters> ? nullptr : &parameters, launched, run, &body});
}

template <typename Result, typename... Arguments>
std::tuple<Arguments...> arguments_of(Result (*function)(Arguments...));

// For calls that have nothing to do on a simulated device.
template <typename... Arguments>
void accept(Arguments... /*ignored*/) {}

}  // namespace lightgap::simulator

#define DRIVER_ARGUMENT(unused, index, function) \
  std::tuple_element_t<index, decltype(arguments_of(function))> argument##index

#define DRIVER_ENTRY(name, arity, ...)                                                \
  extern "C" CUresult name(BOOST_PP_ENUM(arity, DRIVER_ARGUMENT, (&__VA_ARGS__))) {   \
    static constexpr EntryPoint kEntry(CUPTI_DRIVER_TRACE_CBID_##name, #name);        \
    return serve(kEntry, name##_params{BOOST_PP_ENUM_PARAMS(arity, argument)},        \
                 [&] { return __VA_ARGS__(BOOST_PP_ENUM_PARAMS(arity, argument)); }); \
  }

// An entry point and its twin for programs built with a default stream for each thread.
#define DRIVER_ENTRY_PTSZ(name, arity, ...) \
  DRIVER_ENTRY(name, arity, __VA_ARGS__) DRIVER_ENTRY(name##_ptsz, arity, __VA_ARGS__)
#define DRIVER_ENTRY_PTDS(name, arity, ...) \
  DRIVER_ENTRY(name, arity, __VA_ARGS__) DRIVER_ENTRY(name##_ptds, arity, __VA_ARGS__)
