#include "tools/simulator/system.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace lightgap::simulator {
namespace {

void complain(const std::string& message) {
  static_cast<void>(std::fputs(("lightgap simulator: " + message + '\n').c_str(), stderr));
}

}  // namespace

void fail_loudly(const std::string& message) {
  complain(message);
  std::abort();
}

void refuse_setup(const std::string& message) {
  complain(message);
  _exit(2);
}

void append_line(const std::string& path, std::string_view line) {
  if (path.empty()) {
    return;
  }
  const std::string text = std::string(line) + '\n';
  const int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0 || write(file, text.data(), text.size()) < 0) {
    refuse_setup("cannot write " + path + ": " + std::generic_category().message(errno) +
                 ". Name a log in a writable folder.");
  }
  close(file);
}

std::string environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

std::uint64_t wall_clock_ns() {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(now.count());
}

}  // namespace lightgap::simulator
