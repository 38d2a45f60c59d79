#pragma once

// One entry point for each format. Callers outside the reports and the diff use render.hpp.

#include <string>

#include "collector/report/render.hpp"

namespace lightgap::reporting {

std::string render_json(const Report& report);
std::string render_csv(const Report& report, const RenderOptions& options);

// Text for a terminal, or Markdown.
std::string render_page(const Report& report, const RenderOptions& options);

}  // namespace lightgap::reporting
