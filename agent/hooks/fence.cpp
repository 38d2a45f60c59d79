#include "agent/hooks/fence.hpp"

#include <chrono>

#include "agent/support/guest.hpp"

namespace lightgap::agent {
namespace {

constinit std::timed_mutex turns;

}  // namespace

Turn::Turn(ThreadState& thread) : thread_(&thread), lock_(turns, std::defer_lock) {
  thread.parked = true;
  lock_.lock();
  thread.parked = false;
}

Turn::Turn(ThreadState& thread, std::uint64_t timeout_ns) : thread_(&thread), lock_(turns, std::defer_lock) {
  thread.parked = true;
  lock_.try_lock_until(std::chrono::system_clock::now() + std::chrono::nanoseconds(timeout_ns));
  thread.parked = false;
}

Turn::~Turn() { open_fence(); }

void Turn::open_fence() {
  if (lock_.owns_lock()) attention::set(attention::kClosed, false);
}

bool Turn::close_fence(const Session& session, std::uint64_t deadline_ns) {
  attention::set(attention::kClosed, true);
  return poll_until(deadline_ns, [&] {
    for (const ThreadState* other = ThreadState::first(); other != nullptr; other = other->next) {
      if (other != thread_ && other->session == &session && !other->parked) return false;
    }
    return true;
  });
}

}  // namespace lightgap::agent
