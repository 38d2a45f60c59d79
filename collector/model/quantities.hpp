#pragma once

// Figures as people read them, to three significant digits: "31.9 µs", "2.87 TB".

#include <string>

namespace lightgap {

std::string time_text(double nanoseconds);

// With a decimal prefix: scaled_text(2.87e12, "B/s") is "2.87 TB/s".
std::string scaled_text(double value, const char* unit);

}  // namespace lightgap
