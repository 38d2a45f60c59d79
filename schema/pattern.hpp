#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace lightgap {

// A Perl-compatible regular expression whose matching cost is bounded. Safe to share between threads.
class Regex {
 public:
  enum class Span { any_part, whole };

  // Throws Error naming the fault.
  Regex(std::string_view expression, Span span);

  bool matches(std::string_view text) const;

 private:
  std::shared_ptr<void> code_;
};

// An exact name, or "regex:EXPRESSION".
class Pattern {
 public:
  static constexpr std::string_view kRegexPrefix = "regex:";

  explicit Pattern(std::string_view text, Regex::Span span = Regex::Span::any_part);

  bool matches(std::string_view name) const { return regex_ ? regex_->matches(name) : name == exact_; }

 private:
  std::string exact_;
  std::shared_ptr<const Regex> regex_;
};

}  // namespace lightgap
