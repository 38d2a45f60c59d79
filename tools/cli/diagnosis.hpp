#pragma once

// What `lightgap doctor` looks at.

#include <string>
#include <vector>

#include "tools/cli/launch.hpp"

namespace lightgap::cli {

struct Diagnosis {
  // A `limit` costs one feature. A `problem` keeps counters or timing from being measured.
  enum class State { ok, limit, problem, untried };

  State state;
  std::string topic;
  std::string finding;
  std::string fix = {};
};

// The driver, the GPUs and CUPTI, then tracing and counters by profiling a kernel on each GPU.
std::vector<Diagnosis> diagnose_gpus(const Launch& launch);

// Other users of the counters, ptrace, the debugger and the runtime folder.
std::vector<Diagnosis> diagnose_host();

// Whether the loaded kernel module keeps counters for administrators.
bool counters_are_restricted();

}  // namespace lightgap::cli
