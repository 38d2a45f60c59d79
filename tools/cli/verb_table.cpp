#include "tools/cli/verb.hpp"

namespace lightgap::cli {

std::unique_ptr<Verb> make_report();

std::span<const VerbEntry> verb_table() {
  // In the order of `lightgap --help`.
  static constexpr VerbEntry kVerbs[] = {
      {"report", "Report on captures or exported CSV files", make_report},
  };
  return kVerbs;
}

}  // namespace lightgap::cli
