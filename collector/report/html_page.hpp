#pragma once

// One self-contained page: the files under html/ and the chart library, around some data.

#include <string>
#include <string_view>
#include <vector>

#include "collector/report/summary.hpp"

namespace lightgap::reporting {

struct HtmlContent {
  std::string_view view;  // "report" or "diff": which of the scripts draws the data.
  std::vector<std::string> cautions;
  std::vector<Fact> facts;
  std::string data;        // JSON.
  std::string plain_text;  // For a viewer that runs no scripts.
};

std::string html_page(const HtmlContent& content);

}  // namespace lightgap::reporting
