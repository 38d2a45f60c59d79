#pragma once

#include <string>
#include <string_view>

namespace lightgap::agent {

// Renders a capture into the file `path`, in the format of its extension, loading the analysis on
// first use. The agent calls it from its exit handler when LIGHTGAP_REPORT is set. Throws Error.
void write_report(std::string_view capture, const std::string& path);

}  // namespace lightgap::agent
