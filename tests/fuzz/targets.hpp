#pragma once

// Each of lightgap's own parsers, with what must hold whatever its input. libFuzzer drives these for
// `tools/dev fuzz`, and the unit tests drive them with seeded mutations.

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lightgap::fuzz {

struct Target {
  std::string_view name;
  // Throws Error where the input is refused. Any other exception is a bug.
  void (*run)(std::string_view input);
  // Valid inputs to start from.
  std::vector<std::string> (*seeds)();
};

std::span<const Target> targets();

}  // namespace lightgap::fuzz
