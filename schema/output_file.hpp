#pragma once

// Files that the user names. Functions throw Error.

#include <string>
#include <string_view>

#include "schema/error.hpp"

namespace lightgap {

// Expands an output name's macros, and checks before any work is done that the file can be written
// and, without `overwrite`, does not exist. Returns its path.
std::string checked_output(std::string_view name, bool overwrite, std::string_view extension = {});

void write_file(const std::string& path, std::string_view content);

// `error` is an errno.
Error cannot_write(std::string_view what, int error);

}  // namespace lightgap
