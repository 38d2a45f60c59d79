#pragma once

// The words that stand for the model's enumerations in reports and exports.

#include <string_view>

#include "collector/model/report.hpp"

namespace lightgap {

inline std::string_view name_of(Source source) {
  constexpr std::string_view kNames[] = {"gpu", "simulated", "imported"};
  return kNames[static_cast<int>(source)];
}

inline std::string_view name_of(Method method) {
  constexpr std::string_view kNames[] = {"replay", "live", "trace", "imported"};
  return kNames[static_cast<int>(method)];
}

inline std::string_view name_of(Kernel::Kind kind) {
  constexpr std::string_view kNames[] = {"kernel", "communication", "graph"};
  return kNames[static_cast<int>(kind)];
}

inline std::string_view name_of(GroupBy group_by) {
  constexpr std::string_view kNames[] = {"kernel", "name", "range", "launch"};
  return kNames[static_cast<int>(group_by)];
}

}  // namespace lightgap
