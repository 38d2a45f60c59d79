#pragma once

// The agent's life in a process. Nothing exists until one of these, or start_in_process, is called.

namespace lightgap::agent {

// From the library's constructor. On the main thread, it makes measuring stop as soon as exit() begins.
void watch_for_exit() noexcept;

// From the driver, inside cuInit. Begins to record, or to listen if the agent is to stay dormant.
void start_with_cuda() noexcept;

// From a debugger, in a process that is already running. True once the agent listens in `folder`.
bool start_by_injection(const char* folder) noexcept;

// From the library's destructor, when CUDA may be gone. Launches are then counted, but not timed.
void finish_at_unload() noexcept;

}  // namespace lightgap::agent
