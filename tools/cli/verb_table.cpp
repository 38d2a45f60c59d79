#include "tools/cli/verb.hpp"

namespace lightgap::cli {

std::unique_ptr<Verb> make_run();
std::unique_ptr<Verb> make_report();
std::unique_ptr<Verb> make_diff();
std::unique_ptr<Verb> make_ps();
std::unique_ptr<Verb> make_attach();

std::span<const VerbEntry> verb_table() {
  // In the order of `lightgap --help`.
  static constexpr VerbEntry kVerbs[] = {
      {"run", "Profile a program, and exit with its status", make_run},
      {"report", "Report on captures or exported CSV files", make_report},
      {"diff", "Compare two captures or exports, and say what really changed", make_diff},
      {"ps", "List the processes that have an agent", make_ps},
      {"attach", "Profile running processes for a while", make_attach},
  };
  return kVerbs;
}

}  // namespace lightgap::cli
