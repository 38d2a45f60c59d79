#pragma once

#include <cstdint>
#include <string>

namespace lightgap::agent {

struct CuptiInfo {
  std::string path;
  std::uint32_t version = 0;
  bool has_range_profiler = false;  // 12.6 Update 2 and later.
};

// Loads CUPTI, once for the process, and never unloads it. In order of preference: a copy that is
// already loaded, `chosen` (a file or folder), the copy beside the loaded CUDA runtime or in Python's
// site-packages (PyTorch's), the CUDA toolkit's, the loader's, and the one that lightgap was built with.
// Needs no driver. Throws Error.
const CuptiInfo& load_cupti(const std::string& chosen = {});

// The file that load_cupti would load if none were loaded yet. Throws Error.
std::string find_cupti(const std::string& chosen = {});

// For the command, which plans with no driver. `find` gets CUPTI's handle, and returns a function to call in
// place of CUPTI's own, or null.
using StandIns = void* (*)(void* cupti, const char* function);
void use_stand_ins(StandIns find);

}  // namespace lightgap::agent
