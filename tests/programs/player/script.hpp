// A script is compiled to closures before it is played, so that a loop costs little beyond its calls.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace player {

struct Context;

// What each thread knows. A new thread starts with a copy of its parent's.
struct Actor {
  Context* context = nullptr;
  bool context_is_current = false;
  std::string default_stream;
  std::uint64_t pass = 0;
  std::uint64_t thread = 0;

  // Replaces $i and $t.
  std::string expand(std::string text) const;
};

using Step = std::function<void(Actor&)>;

class Statement {
 public:
  Statement(std::vector<std::string> words, std::map<std::string, std::string> options, std::string block)
      : words_(std::move(words)), options_(std::move(options)), block_(std::move(block)) {}

  // Word 0 is the command.
  const std::string& word(std::size_t index) const;
  std::string word(std::size_t index, const std::string& fallback) const;
  const std::vector<std::string>& words() const { return words_; }

  // Each option can be taken once. One that no command takes is a mistake.
  std::string option(const std::string& name, const std::string& fallback = "");
  std::uint64_t number(const std::string& name, std::uint64_t fallback);
  std::string choice(const std::string& name, const std::vector<std::string>& choices);
  void check_all_taken() const;

  const std::string& block_text() const { return block_; }
  Step block() const;

 private:
  std::vector<std::string> words_;
  std::map<std::string, std::string> options_;
  std::string block_;
};

using Commands = std::map<std::string, Step (*)(Statement&)>;

template <void (*Action)(Actor&)>
Step without_arguments(Statement& /*statement*/) {
  return Action;
}

Commands kernel_commands();
Commands memory_commands();
Commands graph_commands();
Commands nvtx_commands();
Commands process_commands();

Step compile(const std::string& script);

std::uint64_t parse_number(const std::string& text);

[[noreturn]] void fail(const std::string& message);

}  // namespace player
