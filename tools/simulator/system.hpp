// What the simulator needs from the process around it: complaints, logs and the wall clock.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lightgap::simulator {

// For a breach of the driver's or CUPTI's contract. Aborts, so that no test can overlook it.
[[noreturn]] void fail_loudly(const std::string& message);

// For a mistake in the simulator's own file or variables. Exits with status 2.
[[noreturn]] void refuse_setup(const std::string& message);

// Does nothing for an empty path. Holds no descriptor, as the program may close them all.
void append_line(const std::string& path, std::string_view line);

// Empty if the variable is not set.
std::string environment(const char* variable);

// The clock of real activity records: nanoseconds since the Unix epoch.
std::uint64_t wall_clock_ns();

}  // namespace lightgap::simulator
