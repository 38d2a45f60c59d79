#include "tools/simulator/cupti/real.hpp"

#include <dlfcn.h>
#include <nvperf_cuda_host.h>
#include <nvperf_host.h>

#include <span>

namespace lightgap::simulator {
namespace {

std::string real_cupti_path() {
  const std::string chosen = environment("LIGHTGAP_SIMULATOR_CUPTI");
  return chosen.empty() ? LIGHTGAP_CUPTI_LIBRARY : chosen;
}

[[noreturn]] void refuse_library(const std::string& cause) {
  refuse_setup(cause + ". Set LIGHTGAP_SIMULATOR_CUPTI to the absolute path of NVIDIA's libcupti.");
}

void* open_library(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) {
    refuse_library(dlerror());
  }
  return library;
}

void* open_real_cupti() {
  void* library = open_library(real_cupti_path());
  if (dlsym(library, "cuptiGetVersion") ==
      dlsym(dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD), "cuptiGetVersion")) {
    refuse_library(real_cupti_path() + " is the simulator's own stand-in");
  }
  return library;
}

void* function_of(void* library, const char* name) {
  void* function = dlsym(library, name);
  if (function == nullptr) {
    refuse_library(dlerror());
  }
  return function;
}

void* host_library() {
  static void* const library = [] {
    const std::string cupti = real_cupti_path();
    const std::string folder = cupti.substr(0, cupti.rfind('/') + 1);
    open_library(folder + "libnvperf_target.so");
    return open_library(folder + "libnvperf_host.so");
  }();
  return library;
}

template <typename Parameters>
Parameters call_nvperf(const char* name, std::size_t size, Parameters parameters) {
  parameters.structSize = size;
  if (reinterpret_cast<NVPA_Status (*)(Parameters*)>(function_of(host_library(), name))(&parameters) !=
      NVPA_STATUS_SUCCESS) {
    refuse_library(std::string(name) + " failed for the chip " + scenario().chip_name);
  }
  return parameters;
}

#define CALL_NVPERF(function, ...) \
  call_nvperf(#function, function##_Params_STRUCT_SIZE, function##_Params{__VA_ARGS__})

ByName<std::vector<std::string>> read_constituents(NVPW_MetricsEvaluator* evaluator) {
  const auto counters = CALL_NVPERF(NVPW_MetricsEvaluator_GetMetricNames, .pMetricsEvaluator = evaluator,
                                    .metricType = NVPW_METRIC_TYPE_COUNTER);
  const auto throughputs = CALL_NVPERF(NVPW_MetricsEvaluator_GetMetricNames, .pMetricsEvaluator = evaluator,
                                       .metricType = NVPW_METRIC_TYPE_THROUGHPUT);
  const auto name_of = [](const auto& names, std::size_t index) {
    return names.pMetricNames + names.pMetricNameBeginIndices[index];
  };
  ByName<std::vector<std::string>> constituents;
  for (std::size_t index = 0; index < throughputs.numMetrics; ++index) {
    const auto parts = CALL_NVPERF(NVPW_MetricsEvaluator_GetThroughputMetricProperties,
                                   .pMetricsEvaluator = evaluator, .throughputMetricIndex = index);
    std::vector<std::string>& names = constituents[name_of(throughputs, index)];
    for (const std::size_t counter : std::span(parts.pCounterIndices, parts.numCounters)) {
      names.emplace_back(name_of(counters, counter));
    }
    for (const std::size_t throughput : std::span(parts.pSubThroughputIndices, parts.numSubThroughputs)) {
      names.emplace_back(name_of(throughputs, throughput));
    }
  }
  return constituents;
}

ByName<std::vector<std::string>> read_constituents() {
  const char* chip = scenario().chip_name.c_str();
  CALL_NVPERF(NVPW_InitializeHost);
  std::vector<std::uint8_t> scratch(
      CALL_NVPERF(NVPW_CUDA_MetricsEvaluator_CalculateScratchBufferSize, .pChipName = chip)
          .scratchBufferSize);
  NVPW_MetricsEvaluator* evaluator =
      CALL_NVPERF(NVPW_CUDA_MetricsEvaluator_Initialize, .pScratchBuffer = scratch.data(),
                  .scratchBufferSize = scratch.size(), .pChipName = chip)
          .pMetricsEvaluator;
  ByName<std::vector<std::string>> constituents = read_constituents(evaluator);
  CALL_NVPERF(NVPW_MetricsEvaluator_Destroy, .pMetricsEvaluator = evaluator);
  return constituents;
}

}  // namespace

void* real_cupti_function(const char* name) {
  static void* const library = open_real_cupti();
  return function_of(library, name);
}

void load_counter_libraries() { host_library(); }

const ByName<std::vector<std::string>>& throughput_constituents() {
  static const auto* const constituents = new auto(read_constituents());
  return *constituents;
}

}  // namespace lightgap::simulator
