#pragma once

// Ways to work inside someone else's process without being noticed.

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace lightgap::agent {

// Starts a detached thread that takes none of the host's signals. An exception ends that thread alone.
void start_thread(const char* name, std::function<void()> body);

// Gives the calling thread a descriptor table of its own. The host can then close every descriptor,
// and reuse the numbers, without touching ours, and its children inherit none. Such a thread cannot
// call CUDA or reach standard error. Before Linux 5.9 this does nothing.
void keep_descriptors_private();

// Runs `action` so that a closed pipe or a limit on file size only fails its write, and raises no signal.
void without_write_signals(const std::function<void()>& action);

// One line on standard error.
void warn(std::string_view message) noexcept;

// The C string at an address that may be invalid, cut at `limit` bytes.
std::optional<std::string> copy_untrusted_string(const char* text, std::size_t limit);

// Calls `done` until it is true or the steady clock passes the deadline. Returns its last answer.
bool poll_until(std::uint64_t deadline_ns, const std::function<bool()>& done);

}  // namespace lightgap::agent
