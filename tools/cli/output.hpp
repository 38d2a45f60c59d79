#pragma once

// Where the command's words go. Functions throw Error, except tell.

#include <string>
#include <string_view>

#include "collector/report/render.hpp"

namespace lightgap::cli {

// "lightgap: <message>" on standard error, with any escapes in it spelled out.
void tell(std::string_view message);

// To standard output.
void print_result(std::string_view text);

// Expands an output name's macros, and checks before any work is done that the file can be written
// and, without `overwrite`, does not exist. Returns its path.
std::string checked_output(std::string_view name, bool overwrite, std::string_view extension = {});

void write_file(const std::string& path, std::string_view content);

// Whether this is a terminal that obeys cursor movements, with this process in its foreground.
bool is_interactive(int descriptor);

// The text format, with the width and colour that suit this descriptor. NO_COLOR is honoured.
RenderOptions terminal_options(int descriptor);

}  // namespace lightgap::cli
