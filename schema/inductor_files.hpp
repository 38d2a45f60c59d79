#pragma once

#include <string_view>

namespace lightgap {

// Inductor names the Python files that it writes by a hash: "c", and 51 letters and digits.
inline bool is_inductors_file(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.size() == 55 && name.starts_with('c') && name.ends_with(".py") &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz234567") == 52;
}

}  // namespace lightgap
