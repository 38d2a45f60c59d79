// Loops, threads, processes, and the ways in which a program can end.
#include <cupti_callbacks.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

#include "tests/programs/player/library/finale.hpp"
#include "tests/programs/player/script.hpp"

namespace player {
namespace {

constexpr int kMostDescriptors = 1024;

// Constructed before main, so destroyed after every exit handler that a tool registers at cuInit.
struct Finale {
  Step step;
  Actor actor;

  ~Finale() {
    if (step) step(actor);
  }
} finale;

std::vector<std::thread>& background_threads() {
  static auto* const threads = new std::vector<std::thread>;
  return *threads;
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

template <typename Condition>
Step loop(Step body, Condition goes_on) {
  return [body = std::move(body), goes_on](Actor& actor) {
    const std::uint64_t outer = actor.pass;
    for (actor.pass = 0; goes_on(actor.pass); ++actor.pass) body(actor);
    actor.pass = outer;
  };
}

Step repeat(Statement& statement) {
  return loop(statement.block(),
              [count = parse_number(statement.word(1))](std::uint64_t pass) { return pass < count; });
}

Step until(Statement& statement) {
  return loop(statement.block(), [path = statement.word(1)](std::uint64_t) { return !exists(path); });
}

std::thread start_thread(const Step& body, Actor actor, std::uint64_t number) {
  actor.context_is_current = false;
  actor.thread = number;
  return std::thread([&body, actor]() mutable { body(actor); });
}

void join(std::vector<std::thread>& threads) {
  for (std::thread& thread : threads) thread.join();
  threads.clear();
}

Step threads(Statement& statement) {
  return [count = parse_number(statement.word(1)), body = statement.block()](Actor& actor) {
    std::vector<std::thread> running;
    for (std::uint64_t number = 0; number < count; ++number)
      running.push_back(start_thread(body, actor, number));
    join(running);
  };
}

Step thread_name(Statement& statement) {
  return [name = statement.word(1)](Actor&) { pthread_setname_np(pthread_self(), name.c_str()); };
}

Step background(Statement& statement) {
  return [body = statement.block()](Actor& actor) {
    background_threads().push_back(start_thread(body, actor, background_threads().size() + 1));
  };
}

void join_background(Actor& /*actor*/) { join(background_threads()); }

void print_pid(Actor& /*actor*/) { std::printf("%d\n", getpid()); }

Step sleep(Statement& statement) {
  return [pause = std::chrono::duration<double, std::milli>(std::stod(statement.word(1)))](Actor&) {
    std::this_thread::sleep_for(pause);
  };
}

Step print(Statement& statement) {
  std::string text = statement.word(1);
  for (std::size_t index = 2; index < statement.words().size(); ++index) text += ' ' + statement.word(index);
  return [text](Actor& actor) { std::puts(actor.expand(text).c_str()); };
}

Step touch(Statement& statement) {
  return [path = statement.word(1)](Actor&) { close(creat(path.c_str(), 0666)); };
}

Step wait_file(Statement& statement) {
  return [path = statement.word(1)](Actor&) {
    while (!exists(path)) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  };
}

void read_line(Actor& /*actor*/) {
  for (int letter = 0; letter != '\n' && letter != EOF;) letter = std::getchar();
}

// Returns false if there was no such child.
bool wait_for(pid_t child) {
  int status = 0;
  if (waitpid(child, &status, 0) < 0) return false;
  if (status != 0) fail("a child ended with wait status " + std::to_string(status));
  return true;
}

void wait_for_all(Actor& /*actor*/) {
  while (wait_for(-1)) {
  }
}

Step fork_child(Statement& statement) {
  return [body = statement.block(), waits = statement.number("wait", 1) != 0](Actor& actor) {
    const pid_t child = fork();
    if (child < 0) fail("cannot fork");
    if (child == 0) {
      body(actor);
      std::exit(0);
    }
    if (waits) wait_for(child);
  };
}

// The command line of a player for the statement's block.
class Relaunch {
 public:
  explicit Relaunch(const Statement& statement) : script_(statement.block_text()) { statement.block(); }

  std::array<char*, 3> arguments() { return {path_.data(), script_.data(), nullptr}; }
  const char* path() const { return path_.c_str(); }

 private:
  std::string path_ = program_invocation_name;
  std::string script_;
};

Step spawn(Statement& statement) {
  return [command = Relaunch(statement), waits = statement.number("wait", 1) != 0](Actor&) mutable {
    pid_t child = 0;
    if (posix_spawnp(&child, command.path(), nullptr, nullptr, command.arguments().data(), environ) != 0)
      fail("cannot spawn");
    if (waits) wait_for(child);
  };
}

Step exec(Statement& statement) {
  return [command = Relaunch(statement), call = statement.option("by", "execvp")](Actor&) mutable {
    const auto words = command.arguments();
    if (call == "execvp") execvp(command.path(), words.data());
    if (call == "execl") execl(command.path(), words[0], words[1], nullptr);
    if (call == "execlp") execlp(command.path(), words[0], words[1], nullptr);
    // The others must pass on the environment that they are given, and not the process's own.
    char** const given = std::exchange(environ, nullptr);
    if (call == "execle") execle(command.path(), words[0], words[1], nullptr, given);
    if (call == "fexecve") fexecve(open(command.path(), O_RDONLY | O_CLOEXEC), words.data(), given);
    fail("cannot exec");
  };
}

Step set_variable(Statement& statement) {
  return [name = statement.word(1), value = statement.word(2)](Actor& actor) {
    setenv(name.c_str(), actor.expand(value).c_str(), 1);
  };
}

template <auto End>
Step end_with(Statement& statement) {
  return [number = static_cast<int>(parse_number(statement.word(1)))](Actor&) { End(number); };
}

void close_descriptors(Actor& /*actor*/) {
  for (int descriptor = STDERR_FILENO + 1; descriptor < kMostDescriptors; ++descriptor) close(descriptor);
}

// Opens files that take the lowest free numbers, as a daemon does after closing everything.
Step open_files(Statement& statement) {
  return [path = statement.word(1), count = parse_number(statement.word(2))](Actor&) {
    for (std::uint64_t opened = 0; opened < count; ++opened) {
      if (open(path.c_str(), O_RDWR | O_CREAT | O_APPEND, 0666) < 0) fail("cannot open " + path);
    }
  };
}

void print_descriptors(Actor& /*actor*/) {
  int count = 0;
  for (int descriptor = STDERR_FILENO + 1; descriptor < kMostDescriptors; ++descriptor)
    count += fcntl(descriptor, F_GETFD) >= 0 ? 1 : 0;
  std::printf("%d descriptors\n", count);
}

Step at_destruction(Statement& statement) {
  return [body = statement.block(), of_library = statement.number("library", 0) != 0](Actor& actor) {
    static auto* const library_finale = new Finale;
    Finale& chosen = of_library ? *library_finale : finale;
    chosen.step = body;
    chosen.actor = actor;
    if (of_library) at_library_destruction([] { library_finale->step(library_finale->actor); });
  };
}

template <typename Function>
Function* cupti_function(const char* name) {
  void* library = dlopen("libcupti.so.13", RTLD_NOW);
  if (library == nullptr) fail(dlerror());
  return reinterpret_cast<Function*>(dlsym(library, name));
}

CUpti_SubscriberHandle subscriber = nullptr;

void subscribe(Actor& /*actor*/) {
  const CUpti_CallbackFunc ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
  CUpti_SubscriberParams names{sizeof names, "player"};
  std::printf("subscribe %d\n", cupti_function<decltype(cuptiSubscribe_v2)>("cuptiSubscribe_v2")(
                                    &subscriber, ignore, nullptr, &names));
}

void unsubscribe(Actor& /*actor*/) {
  cupti_function<decltype(cuptiUnsubscribe)>("cuptiUnsubscribe")(subscriber);
}

}  // namespace

Commands process_commands() {
  return {
      {"repeat", repeat},
      {"until", until},
      {"threads", threads},
      {"thread-name", thread_name},
      {"background", background},
      {"join", without_arguments<join_background>},
      {"sleep", sleep},
      {"print", print},
      {"pid", without_arguments<print_pid>},
      {"touch", touch},
      {"wait-file", wait_file},
      {"read-line", without_arguments<read_line>},
      {"fork", fork_child},
      {"spawn", spawn},
      {"exec", exec},
      {"wait", without_arguments<wait_for_all>},
      {"setenv", set_variable},
      {"exit", end_with<std::exit>},
      {"_exit", end_with<_exit>},
      {"kill", end_with<std::raise>},
      {"close-descriptors", without_arguments<close_descriptors>},
      {"open", open_files},
      {"descriptors", without_arguments<print_descriptors>},
      {"at-destruction", at_destruction},
      {"subscribe", without_arguments<subscribe>},
      {"unsubscribe", without_arguments<unsubscribe>},
  };
}

}  // namespace player
