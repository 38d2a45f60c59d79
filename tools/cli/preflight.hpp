#pragma once

#include <string>

#include "schema/options.hpp"

namespace lightgap::cli {

// Refuses an unreadable simulator file and mistyped metrics before any work is done. Throws Error.
void check_before_launch(const Options& options, const std::string& simulation);

}  // namespace lightgap::cli
