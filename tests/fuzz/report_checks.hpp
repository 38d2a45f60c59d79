#pragma once

#include <string_view>

#include "collector/model/profile.hpp"

namespace lightgap::fuzz {

// Throws std::logic_error, which no target lets pass.
void require(bool holds, std::string_view property);

// Whatever could be loaded must give sound reports in every format, and no slowdown against itself.
// The input's hash picks one grouping and one format, as all at once would slow the search.
void check_reports(Profile profile, std::string_view input);

}  // namespace lightgap::fuzz
