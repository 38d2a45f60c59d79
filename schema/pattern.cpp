#include "schema/pattern.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/core.h>
#include <pcre2.h>

#include "schema/error.hpp"

namespace lightgap {
namespace {

// A pattern runs inside the host's launch call, so runaway backtracking must end soon.
constexpr std::string_view kCostLimits = "(*LIMIT_MATCH=1000000)(*LIMIT_HEAP=4096)";

PCRE2_SPTR units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

}  // namespace

Regex::Regex(std::string_view expression, Span span) {
  const std::string limited = std::string(kCostLimits).append(expression);
  const std::uint32_t flags = span == Span::whole ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0;
  int code = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* compiled = pcre2_compile(units(limited), limited.size(), flags, &code, &offset, nullptr);
  if (compiled == nullptr) {
    PCRE2_UCHAR reason[256];
    pcre2_get_error_message(code, reason, sizeof reason);
    throw Error(
        fmt::format("'{}' is not a valid regular expression: {}. Put a backslash before a "
                    "character that is meant literally, and write .* for any text.",
                    expression, reinterpret_cast<const char*>(reason)));
  }
  code_.reset(compiled, pcre2_code_free);
}

bool Regex::matches(std::string_view text) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const auto* code = static_cast<const pcre2_code*>(code_.get());
  return pcre2_match(code, units(text), text.size(), 0, 0, match.get(), nullptr) >= 0;
}

Pattern::Pattern(std::string_view text, Regex::Span span) {
  if (text.starts_with(kRegexPrefix)) {
    regex_ = std::make_shared<const Regex>(text.substr(kRegexPrefix.size()), span);
  } else {
    exact_ = text;
  }
}

}  // namespace lightgap
