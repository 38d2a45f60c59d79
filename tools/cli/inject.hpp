#pragma once

// Loading the agent into a process that was started without it.

#include <string>
#include <vector>

#include "tools/cli/signals.hpp"

namespace lightgap::cli {

// Those of a process and its descendants that have loaded the CUDA driver.
std::vector<pid_t> cuda_processes_under(pid_t ancestor);

// Has gdb stop the process at a safe point, load the agent and start it dormant. Returns the folder of
// its control socket, as this process sees it. Throws Error with a diagnosis.
std::string inject_agent(pid_t pid, SignalQueue& signals);

}  // namespace lightgap::cli
