#include "agent/support/guest.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "agent/support/clock.hpp"
#include "schema/error.hpp"

namespace lightgap::agent {
namespace {

class AllSignalsBlocked {
 public:
  AllSignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  ~AllSignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

class WriteSignalsDiscarded {
 public:
  WriteSignalsDiscarded() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGPIPE);
    sigaddset(&signals_, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals_, &previous_);
    // One that is pending already is the host's.
    sigset_t pending;
    sigpending(&pending);
    for (const int signal : {SIGPIPE, SIGXFSZ}) {
      if (sigismember(&pending, signal) != 0) sigdelset(&signals_, signal);
    }
  }
  ~WriteSignalsDiscarded() {
    const timespec at_once{};
    while (sigtimedwait(&signals_, nullptr, &at_once) > 0) continue;
    pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
  }

 private:
  sigset_t signals_{};
  sigset_t previous_{};
};

}  // namespace

void start_thread(const char* name, std::function<void()> body) try {
  const AllSignalsBlocked inherited;
  std::thread([name, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    try {
      body();
    } catch (const std::exception& error) {
      warn(error.what());
    }
  }).detach();
} catch (const std::system_error& error) {
  throw Error(fmt::format("the agent cannot start a thread: {}. Raise the limit on threads or memory.",
                          error.code().message()));
}

void keep_descriptors_private() {
#ifndef __SANITIZE_THREAD__  // ThreadSanitizer takes equal numbers in two tables for one descriptor.
  constexpr long kCloseRange = 436;
  constexpr unsigned kUnshare = 2;
  // Not unshare(), which container runtimes forbid.
  if (syscall(kCloseRange, 0U, ~0U, kUnshare) != 0) return;
  // A stray diagnostic must not land in a socket that took the number of standard error.
  for (int number = STDIN_FILENO; number <= STDERR_FILENO; ++number) open("/dev/null", O_RDWR | O_CLOEXEC);
#endif
}

void without_write_signals(const std::function<void()>& action) {
  const WriteSignalsDiscarded quietly;
  action();
}

void warn(std::string_view message) noexcept {
  constexpr std::string_view kPrefix = "lightgap: ";
  const iovec parts[] = {{const_cast<char*>(kPrefix.data()), kPrefix.size()},
                         {const_cast<char*>(message.data()), message.size()},
                         {const_cast<char*>("\n"), 1}};
  const WriteSignalsDiscarded quietly;
  [[maybe_unused]] const auto written = writev(STDERR_FILENO, parts, std::size(parts));
}

std::optional<std::string> copy_untrusted_string(const char* text, std::size_t limit) {
  if (text == nullptr) return std::nullopt;
  constexpr std::size_t kPage = 4096;
  std::string copy;
  while (copy.size() < limit) {
    const char* from = text + copy.size();
    char page[kPage];
    const iovec local{page, kPage - reinterpret_cast<std::uintptr_t>(from) % kPage};
    const iovec remote{const_cast<char*>(from), local.iov_len};
    if (process_vm_readv(getpid(), &local, 1, &remote, 1, 0) < 0) return std::nullopt;
    const std::size_t length = strnlen(page, local.iov_len);
    copy.append(page, std::min(length, limit - copy.size()));
    if (length < local.iov_len) break;
  }
  return copy;
}

bool poll_until(std::uint64_t deadline_ns, const std::function<bool()>& done) {
  constexpr std::uint64_t kLongestNapNs = kMillisecond;
  const std::uint64_t began = steady_ns();
  while (!done()) {
    const std::uint64_t now = steady_ns();
    if (now >= deadline_ns) return false;
    // Oversleeping by an eighth of the wait so far keeps short waits short and long ones cheap.
    std::this_thread::sleep_for(std::chrono::nanoseconds(std::min((now - began) / 8 + 1, kLongestNapNs)));
  }
  return true;
}

}  // namespace lightgap::agent
