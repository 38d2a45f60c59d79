#pragma once

#include <string_view>

#include "collector/model/profile.hpp"

namespace lightgap::fuzz {

// Throws std::logic_error, which no target lets pass.
void require(bool holds, std::string_view property);

// Whatever could be loaded must give sound reports in every format, and no slowdown against itself.
// `variety` picks the grouping and the layout, as all of them at once would slow the search.
void check_reports(Profile profile, std::size_t variety);

}  // namespace lightgap::fuzz
