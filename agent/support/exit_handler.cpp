#include "agent/support/exit_handler.hpp"

#include <atomic>
#include <cstdlib>

namespace lightgap::agent {
namespace {

// Each registration stays for good, and an agent may be attached to any number of times.
constexpr int kMostRegistrations = 64;

std::atomic<void (*)()> exit_handler = nullptr;
std::atomic<int> registrations = 0;

}  // namespace

void set_exit_handler(void (*handler)()) noexcept {
  exit_handler = handler;
  renew_exit_handler();
}

void renew_exit_handler() noexcept {
  if (exit_handler == nullptr || registrations >= kMostRegistrations) return;
  ++registrations;
  // Not atexit, which the agent's library disables (entry_points.cpp).
  on_exit([](int, void*) { exit_handler.load()(); }, nullptr);
}

}  // namespace lightgap::agent
