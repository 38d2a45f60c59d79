// NVIDIA's own libraries, for the parts of CUPTI that need no GPU.
#pragma once

#include <string>
#include <vector>

#include "tools/simulator/driver/state.hpp"

namespace lightgap::simulator {

// The functions below take up to 100 ms the first time. Call them without the driver's lock.
void* real_cupti_function(const char* name);

// Loads the libnvperf pair that lies beside the real CUPTI, which may otherwise pick another's.
void load_counter_libraries();

// For each throughput of the file's chip, the counters and throughputs whose maximum it is.
const ByName<std::vector<std::string>>& throughput_constituents();

template <typename Function, typename... Arguments>
CUptiResult call_real(const char* name, Arguments... arguments) {
  const Unlocked unlocked;
  return reinterpret_cast<Function*>(real_cupti_function(name))(arguments...);
}

}  // namespace lightgap::simulator

#define CALL_REAL(function, ...) call_real<decltype(function)>(#function, __VA_ARGS__)
