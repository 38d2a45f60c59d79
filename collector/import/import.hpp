#pragma once

#include <string>

#include "collector/model/profile.hpp"

namespace lightgap {

// Reads an exported CSV file, or a .ncu-rep through the user's own ncu. Throws Error.
Profile import_file(const std::string& path);

// The same for an export that is in memory. Messages call it `name`.
Profile import_text(const std::string& name, std::string bytes);

}  // namespace lightgap
