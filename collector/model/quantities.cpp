#include "collector/model/quantities.hpp"

#include <fmt/format.h>

#include <cmath>
#include <span>

namespace lightgap {
namespace {

std::string by_thousands(double value, std::span<const char* const> prefixes, const char* unit) {
  std::size_t step = 0;
  for (; std::abs(value) >= 999.5 && step + 1 < prefixes.size(); ++step) value /= 1000;
  const double size = std::abs(value);
  const int decimals = size >= 99.95 || (step == 0 && size == std::floor(size)) ? 0 : size >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}{}", value, decimals, prefixes[step], unit);
}

}  // namespace

std::string count_text(std::uint64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, 1, ',');
  return digits;
}

std::string time_text(double nanoseconds) {
  constexpr const char* kPrefixes[] = {"n", "µ", "m", ""};
  return by_thousands(nanoseconds, kPrefixes, "s");
}

std::string scaled_text(double value, const char* unit) {
  constexpr const char* kPrefixes[] = {"", "k", "M", "G", "T", "P"};
  return by_thousands(value, kPrefixes, unit);
}

}  // namespace lightgap
