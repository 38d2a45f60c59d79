#pragma once

// Exit handlers run newest first, and CUPTI is reported to crash if it is flushed after the CUDA
// runtime's. So ours is registered again whenever another may have come in front of it.

namespace lightgap::agent {

void set_exit_handler(void (*handler)()) noexcept;

// Also works while the process exits: the handler then runs once more.
void renew_exit_handler() noexcept;

}  // namespace lightgap::agent
