#pragma once

#include <string_view>
#include <vector>

#include "collector/model/report.hpp"

namespace lightgap::analysis {

// Each reason's share of the cycles between a warp's instructions, largest first.
std::vector<Stall> stalls_of(const Metrics& metrics);

std::string_view advice_for(const Stall& stall);

// Whether the warp waited for data or for another warp, rather than for its own instructions.
bool is_waiting(const Stall& stall);

}  // namespace lightgap::analysis
