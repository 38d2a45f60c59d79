#include "tools/cli/child.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <tuple>

#include "schema/error.hpp"
#include "schema/options.hpp"

namespace lightgap::cli {
namespace {

constexpr int kSignalStatusBase = 128;

struct Pipe {
  Descriptor reading;
  Descriptor writing;
};

Pipe make_pipe() {
  std::array<int, 2> ends = {-1, -1};
  std::ignore = pipe2(ends.data(), O_CLOEXEC);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Error cannot_start(const std::string& program, int cause) {
  const char* next_step = "Check the command.";
  if (cause == ENOENT) next_step = "Check its name and PATH. A program in this folder needs ./ before it.";
  if (cause == EACCES) next_step = "Make it executable, or name its interpreter, as in 'python train.py'.";
  return Error(fmt::format("cannot start {}: {}. {}", program, std::strerror(cause), next_step));
}

// Returns only on failure, with errno.
int try_to_execute(std::vector<std::string> command, const Environment& environment) {
  for (const auto& [name, value] : environment)
    value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  setenv(kApplicationPidVariable, std::to_string(getpid()).c_str(), 1);
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words[0], words.data());
  return errno;
}

}  // namespace

void execute(const std::vector<std::string>& command, const Environment& environment) {
  throw cannot_start(command.front(), try_to_execute(command, environment));
}

void GroupWitness::post() {
  Pipe pipe = make_pipe();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe.reading.get(), STDIN_FILENO);
  // SIGQUIT stays blocked, since it would leave a core file.
  sigset_t fatal, blocked;
  sigfillset(&fatal);
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGQUIT);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &fatal);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  std::string name = "cat";
  const std::array<char*, 2> words = {name.data(), nullptr};
  if (posix_spawn(&pid_, "/bin/cat", &actions, &attributes, words.data(), &words.back()) != 0) pid_ = 0;
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  input_ = std::move(pipe.writing);
}

int GroupWitness::dismiss() {
  input_ = Descriptor();
  if (pid_ == 0) return 0;
  kill(pid_, SIGCONT);
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

Child::Child(const std::vector<std::string>& command, const Environment& environment) {
  // With SIGCHLD ignored, which is inherited, the kernel would discard the exit status.
  const auto earlier_action = std::signal(SIGCHLD, SIG_DFL);
  Pipe failure = make_pipe();
  pid_ = failure.reading.is_open() ? fork() : -1;
  if (pid_ < 0) throw cannot_start(command.front(), errno);
  if (pid_ == 0) {
    std::signal(SIGCHLD, earlier_action);
    pthread_sigmask(SIG_SETMASK, &signals_.earlier_mask(), nullptr);
    const int cause = try_to_execute(command, environment);
    std::ignore = write(failure.writing.get(), &cause, sizeof cause);
    _exit(EXIT_FAILURE);
  }
  failure.writing = Descriptor();
  witness_.post();
  if (int cause = 0; read(failure.reading.get(), &cause, sizeof cause) == sizeof cause) {
    waitpid(pid_, nullptr, 0);
    throw cannot_start(command.front(), cause);
  }
}

void Child::attend() {
  while (const auto signal = signals_.next()) {
    if (signal->number == SIGINT || signal->number == SIGTERM) ++interruptions_;
    if (status_) continue;
    if (signal->number != SIGCHLD) pass_on(*signal);
    if (int status = 0; waitpid(pid_, &status, WNOHANG) == pid_) {
      status_ = WIFEXITED(status) ? WEXITSTATUS(status) : kSignalStatusBase + WTERMSIG(status);
    }
  }
}

void Child::pass_on(SignalQueue::Signal signal) {
  // A terminal's keys signal the whole group. Its hang-up may reach the session's leader alone.
  const bool for_group =
      witness_.dismiss() == signal.number || (signal.from_terminal && signal.number != SIGHUP);
  witness_.post();
  if (!for_group || getpgid(pid_) != getpgrp()) kill(pid_, signal.number);
}

}  // namespace lightgap::cli
