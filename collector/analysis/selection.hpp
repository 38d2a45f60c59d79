#pragma once

#include "collector/model/profile.hpp"
#include "schema/pattern.hpp"

namespace lightgap::analysis {

// A report's patterns may use any of a kernel's three names.
inline bool names_kernel(const Pattern& pattern, const Kernel& kernel) {
  return pattern.matches(kernel.name) || pattern.matches(kernel.demangled) ||
         (!kernel.mangled.empty() && pattern.matches(kernel.mangled));
}

}  // namespace lightgap::analysis
