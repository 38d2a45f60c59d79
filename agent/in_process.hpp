#pragma once

// Recording on the host's own request. The C API is a layer over these calls.

#include <string>

#include "schema/options.hpp"

namespace lightgap::agent {

// Begins a recording, initialising the driver if need be. A recording that `lightgap run` started
// pauses meanwhile and receives a copy of this one. Throws Error.
void start_in_process(const OptionList& options);

// Adds a note to that recording. Throws Error.
void note_in_process(std::string_view id, std::string text);

// Waits for the kernels in flight, ends the recording and returns it as a capture. Throws Error.
std::string stop_in_process();

}  // namespace lightgap::agent
