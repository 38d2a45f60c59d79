#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lightgap {

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);

// The trimmed, non-empty parts.
std::vector<std::string> split(std::string_view text, char separator);

// The candidate with the fewest edits from `typed`, ignoring case. Empty if there are no candidates.
std::string nearest_name(std::string_view typed, std::span<const std::string> candidates);

}  // namespace lightgap
