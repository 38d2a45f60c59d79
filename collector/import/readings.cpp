#include "collector/import/readings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "collector/import/labels.hpp"
#include "schema/error.hpp"
#include "schema/text.hpp"
#include "schema/verdict.hpp"

namespace lightgap::importing {
namespace {

// Other metrics without a unit may have text for a value.
bool is_headline(std::string_view metric) {
  return metric == kComputeSol || metric == kMemorySol || metric == kDuration;
}

bool means_no_value(std::string_view cell) {
  const std::string text = lower_case(cell);
  return text.empty() || text == "-" || text == "no data" || text.starts_with('{') || text.ends_with("n/a") ||
         text.ends_with("nan");
}

}  // namespace

ReadingParser::ReadingParser(std::string file_name, const Export& found)
    : file_name_(std::move(file_name)), uses_semicolons_(found.uses_semicolons) {
  for (const Result& result : found.results) {
    for (const Reading& reading : result.readings) {
      // This one is a list, such as "0,1".
      if (reading.label == "launch__tpc_enabled" || reading.label == "Enabled TPC IDs") continue;
      const auto numeral = Numeral::read(reading.value);
      if (numeral && numeral->proven_decimal_mark() == '.') has_decimal_points_ = true;
      if (numeral && numeral->proven_decimal_mark() == ',') has_decimal_commas_ = true;
    }
  }
}

Metrics ReadingParser::metrics_of(const Result& result) {
  Metrics metrics;
  for (const Reading& reading : result.readings) {
    std::string metric = metric_for(reading.label, reading.unit);
    const Unit unit = unit_of(reading.unit);
    const auto numeral = Numeral::read(reading.value);
    const auto value = numeral ? numeral->value(decimal_mark_for(*numeral, reading, unit)) : std::nullopt;
    if (value && std::isfinite(scaled(*value, unit))) {
      if (metric == kDuration) check_duration_unit(reading, unit);
      metrics.emplace(std::move(metric), scaled(*value, unit));
    } else if ((is_headline(metric) || !reading.unit.empty()) && !means_no_value(reading.value)) {
      note_once("unreadable-value", reading,
                fmt::format("'{:.40}' is not a number, so {} is left out, as are any others like it.",
                            reading.value, reading.label));
    }
  }
  return metrics;
}

char ReadingParser::decimal_mark_for(const Numeral& numeral, const Reading& reading, const Unit& unit) {
  const char mark = numeral.ambiguous_mark();
  if (mark == 0) return '.';
  const char as_thousands = mark == '.' ? ',' : '.';
  if (unit.is_whole) return as_thousands;
  if (has_decimal_points_ != has_decimal_commas_) return has_decimal_points_ ? '.' : ',';
  if (!has_decimal_points_ && !uses_semicolons_) return '.';
  // A percentage stays under a thousand, and so does a figure whose unit was scaled to suit it.
  if (reading.unit == "%") return mark;
  if (has_decimal_points_) {
    note_once("mixed-number-formats", reading,
              fmt::format("the file has both decimal points and decimal commas, so figures like '{}' are "
                          "read by their unit. Check them against the original export.",
                          reading.value));
    return unit.scale == 1 ? as_thousands : mark;
  }
  throw Error(fmt::format(
      "{}, line {}: '{}' could have three decimals or be in the thousands, and no other number in the file "
      "shows which. "
      "Save the file without thousands separators and with two decimals, or use the original export.",
      file_name_, reading.line, reading.value));
}

void ReadingParser::check_duration_unit(const Reading& reading, const Unit& unit) {
  if (reading.unit.empty()) {
    note_once("unit-assumed", reading,
              "the duration has no unit, and is taken to be in nanoseconds. Keep the units when you edit an "
              "export.");
  } else if (!unit.is_time) {
    throw Error(
        fmt::format("{}, line {}: '{:.40}' is not a unit of time. Give the duration in ns, us, ms or s.",
                    file_name_, reading.line, reading.unit));
  }
}

void ReadingParser::note_once(const char* id, const Reading& reading, const std::string& text) {
  if (std::any_of(notes_.begin(), notes_.end(), [&](const Note& note) { return note.id == id; })) return;
  notes_.push_back({id, fmt::format("{}, line {}: {}", file_name_, reading.line, text)});
}

}  // namespace lightgap::importing
