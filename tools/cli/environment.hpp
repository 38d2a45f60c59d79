#pragma once

#include "tools/cli/child.hpp"
#include "tools/cli/launch.hpp"

namespace lightgap::cli {

// Puts the simulator, if the launch asks for it, in front of the driver. Throws Error.
Environment plain_environment(const Launch& launch);

// Also loads the agent and gives it the launch's options, and no others. Throws Error.
Environment agent_environment(const Launch& launch);

}  // namespace lightgap::cli
