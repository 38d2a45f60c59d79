#pragma once

// Reads the calling thread's Python frames without the GIL. A thread that is inside a launch cannot change
// its own frames, and they keep their code objects alive.

#include <cstdint>
#include <string>

#include "agent/context/context.hpp"

namespace lightgap::agent::python_frames {

// True if the process has an interpreter whose frames can be read. Until then, the others find no frames.
bool find_interpreter();

// The stack without its `outermost` frames. Null if nothing is left.
const PythonStack* current(std::uint32_t outermost = 0);
std::uint32_t depth();

struct Reading {
  const PythonStack* stack = nullptr;
  std::uint64_t place = 0;  // Stands for the innermost frame and its instruction.
};

// The whole stack. `earlier` is empty, or from the start of a call into C that has not yet returned. Unless
// that call has gone back into Python, nothing has moved since, and no frame is read again.
Reading renewed(const Reading& earlier);

// Why an interpreter's frames are not read. Empty if they are, or there is none.
std::string refusal();

}  // namespace lightgap::agent::python_frames
