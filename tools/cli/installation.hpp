#pragma once

#include <string>
#include <string_view>

namespace lightgap::cli {

// The absolute path of a part of lightgap, such as "lib/liblightgap.so". It is found from the command's
// own path, since a build folder and an installation have one layout. Throws Error if it is missing.
std::string installed_path(std::string_view relative);

inline std::string agent_library() { return installed_path("lib/liblightgap.so"); }
inline std::string simulator_directory() { return installed_path("lib/lightgap/simulator"); }

}  // namespace lightgap::cli
