#pragma once

// Figures as people read them, to three significant digits: "31.9 µs", "2.87 TB".

#include <cstdint>
#include <string>

namespace lightgap {

// "18,883,760"
std::string count_text(std::uint64_t count);

std::string time_text(double nanoseconds);

// With a decimal prefix: scaled_text(2.87e12, "B/s") is "2.87 TB/s".
std::string scaled_text(double value, const char* unit);

}  // namespace lightgap
