#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/cli/signals.hpp"

namespace lightgap::cli {

// Changes to this process's environment. nullopt unsets a variable.
using Environment = std::map<std::string, std::optional<std::string>>;

// Replaces this process. kApplicationPidVariable is set to its pid. Throws Error.
[[noreturn]] void execute(const std::vector<std::string>& command, const Environment& environment);

// Tells a signal for the whole process group, which the program has had too, from one for lightgap
// alone. The two look alike to their receiver, so an idle `cat` stands by and dies only of the first.
class GroupWitness {
 public:
  ~GroupWitness() { dismiss(); }

  void post();

  // The signal that it died of, or 0.
  int dismiss();

 private:
  pid_t pid_ = 0;
  Descriptor input_;
};

// The user's program. It shares lightgap's streams and process group, and gets each signal once.
class Child {
 public:
  // Throws Error if it cannot start.
  Child(const std::vector<std::string>& command, const Environment& environment);

  // Readable when `attend` has work to do.
  int descriptor() const { return signals_.descriptor(); }

  // Passes signals on and notices the program's end.
  void attend();

  // As a shell reports it, once the program has ended.
  std::optional<int> status() const { return status_; }

  // How often lightgap has been told to stop.
  unsigned interruptions() const { return interruptions_; }

 private:
  void pass_on(SignalQueue::Signal signal);

  SignalQueue signals_{SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
  pid_t pid_ = 0;
  GroupWitness witness_;
  std::optional<int> status_;
  unsigned interruptions_ = 0;
};

}  // namespace lightgap::cli
