#pragma once

// The --nvtx-include and --nvtx-exclude grammar: [regex:][domain@]ranges. docs/selection.md has examples.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schema/pattern.hpp"

namespace lightgap {

// A range that is open at a launch. Push/pop ranges are listed outermost first.
struct OpenRange {
  std::string name;
  std::string domain;  // Empty for the default domain.
  bool start_end = false;
};

class NvtxExpression {
 public:
  // Throws Error.
  explicit NvtxExpression(std::string_view text);

  bool matches(std::span<const OpenRange> open) const;

  // False for bare names and comma lists, which mean start/end ranges.
  bool wants_push_pop() const { return push_pop_; }

 private:
  struct Step {
    enum class Kind { name, any_one, any_number } kind;
    Pattern name;
  };

  void parse_ranges(std::string_view ranges, std::string_view whole, bool regex);
  bool matches_stack(std::span<const std::string_view> stack) const;
  bool matches_set(std::span<const std::string_view> names) const;

  Pattern domain_{""};
  std::vector<Step> steps_;
  bool push_pop_ = false;
  bool from_outermost_ = false;
  bool to_innermost_ = false;
};

// Any one include admits a launch; any exclude vetoes it.
class NvtxFilter {
 public:
  NvtxFilter(std::span<const std::string> includes, std::span<const std::string> excludes);

  bool admits(std::span<const OpenRange> open) const;

 private:
  std::vector<NvtxExpression> includes_;
  std::vector<NvtxExpression> excludes_;
};

}  // namespace lightgap
