#pragma once

#include <cstdint>
#include <ctime>

namespace lightgap::agent {

inline constexpr std::uint64_t kMillisecond = 1'000'000;

inline std::uint64_t nanoseconds_of(const timespec& time) {
  return static_cast<std::uint64_t>(time.tv_sec) * 1000 * kMillisecond +
         static_cast<std::uint64_t>(time.tv_nsec);
}

inline std::uint64_t read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return nanoseconds_of(now);
}

// For intervals.
inline std::uint64_t steady_ns() { return read_clock(CLOCK_MONOTONIC); }
inline std::uint64_t epoch_ns() { return read_clock(CLOCK_REALTIME); }

}  // namespace lightgap::agent
