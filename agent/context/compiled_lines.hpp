#pragma once

// Leads from a line of the code that Inductor wrote to the user's line that it was compiled from.
//
// Inductor keeps that in a table of Python objects, which may be read only with the GIL. So a launch only
// leaves a question, and Python's main thread answers it a moment later. No Python code runs for that.

#include <optional>

#include "agent/context/context.hpp"

namespace lightgap::agent::compiled_lines {

// Call while the interpreter cannot end. The frames must be interned.
void ask_about(const PythonStack* stack);

// Nullopt until it is answered. Null if the frame was not asked about, or Inductor does not say.
std::optional<const PythonStack*> origin_of(const PythonFrame& frame);

}  // namespace lightgap::agent::compiled_lines
