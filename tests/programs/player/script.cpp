#include "tests/programs/player/script.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace player {
namespace {

class Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }

  Statement statement() {
    std::vector<std::string> words;
    std::map<std::string, std::string> options;
    for (skip_space(); !done(); skip_space()) {
      if (take('{')) return {words, options, block()};
      if (take(';') || take('\n')) break;
      if (take('}')) fail("a } closes no block");
      std::string text = word();
      if (take('=')) {
        options[text] = word();
      } else {
        words.push_back(std::move(text));
      }
    }
    return {words, options, ""};
  }

 private:
  bool take(char wanted) {
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string take_until(std::string_view stops) {
    std::string taken(rest_.substr(0, rest_.find_first_of(stops)));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_space() {
    while (take(' ') || take('\t')) {
    }
    if (take('#')) take_until("\n");
  }

  std::string word() {
    if (!take('"')) return take_until(" \t\n;{}=");
    std::string text = take_until("\"");
    if (!take('"')) fail("a quotation is not closed");
    return text;
  }

  // The text up to the brace that closes this block.
  std::string block() {
    const std::string_view start = rest_;
    for (int depth = 1; depth > 0; skip_space()) {
      if (done()) fail("a block is not closed");
      if (take('{')) {
        ++depth;
      } else if (take('}')) {
        if (--depth == 0) break;
      } else if (!take(';') && !take('\n') && !take('=')) {
        word();
      }
    }
    return std::string(start.substr(0, start.size() - rest_.size() - 1));
  }

  std::string_view rest_;
};

Commands all_commands() {
  Commands all;
  for (const auto family :
       {kernel_commands, memory_commands, graph_commands, nvtx_commands, process_commands}) {
    all.merge(family());
  }
  return all;
}

void replace(std::string& text, std::string_view mark, std::uint64_t number) {
  if (const std::size_t place = text.find(mark); place != std::string::npos) {
    text.replace(place, mark.size(), std::to_string(number));
  }
}

}  // namespace

std::string Actor::expand(std::string text) const {
  replace(text, "$i", pass);
  replace(text, "$t", thread);
  return text;
}

const std::string& Statement::word(std::size_t index) const {
  if (index >= words_.size()) fail(words_.front() + " needs more arguments");
  return words_[index];
}

std::string Statement::word(std::size_t index, const std::string& fallback) const {
  return index < words_.size() ? words_[index] : fallback;
}

std::string Statement::option(const std::string& name, const std::string& fallback) {
  const auto taken = options_.extract(name);
  return taken.empty() ? fallback : taken.mapped();
}

std::uint64_t Statement::number(const std::string& name, std::uint64_t fallback) {
  return parse_number(option(name, std::to_string(fallback)));
}

std::string Statement::choice(const std::string& name, const std::vector<std::string>& choices) {
  std::string chosen = option(name, choices.front());
  if (std::find(choices.begin(), choices.end(), chosen) == choices.end())
    fail("unknown " + name + '=' + chosen);
  return chosen;
}

void Statement::check_all_taken() const {
  if (!options_.empty()) fail(word(0, "a statement") + " has no option " + options_.begin()->first);
}

Step Statement::block() const { return compile(block_); }

Step compile(const std::string& script) {
  static const Commands commands = all_commands();
  std::vector<Step> steps;
  for (Reader reader(script); !reader.done();) {
    Statement statement = reader.statement();
    if (!statement.words().empty()) {
      const auto command = commands.find(statement.word(0));
      if (command == commands.end()) fail("unknown command " + statement.word(0));
      steps.push_back(command->second(statement));
    }
    statement.check_all_taken();
  }
  return [steps = std::move(steps)](Actor& actor) {
    for (const Step& step : steps) step(actor);
  };
}

std::uint64_t parse_number(const std::string& text) {
  char* end = nullptr;
  const std::uint64_t number = std::strtoull(text.c_str(), &end, 10);
  const std::map<std::string, unsigned> shifts{{"", 0}, {"K", 10}, {"M", 20}, {"G", 30}};
  if (end == text.c_str() || !shifts.contains(end)) fail("not a number: " + text);
  return number << shifts.at(end);
}

void fail(const std::string& message) {
  std::fprintf(stderr, "player: %s\n", message.c_str());
  _exit(70);
}

}  // namespace player
