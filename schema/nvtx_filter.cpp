#include "schema/nvtx_filter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "schema/error.hpp"

namespace lightgap {
namespace {

constexpr std::string_view kEscapable = "@,[]/*+";
constexpr std::size_t kLongestExpression = 4096;

// Where `separator` stands without a backslash before it.
std::vector<std::size_t> unescaped(std::string_view text, char separator) {
  std::vector<std::size_t> places;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (text[at] == separator) {
      places.push_back(at);
    }
  }
  return places;
}

bool ends_with_unescaped(std::string_view text, char letter) {
  const auto places = unescaped(text, letter);
  return !places.empty() && places.back() + 1 == text.size();
}

std::vector<std::string_view> split_unescaped(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  std::size_t from = 0;
  for (const std::size_t at : unescaped(text, separator)) {
    parts.push_back(text.substr(from, at - from));
    from = at + 1;
  }
  parts.push_back(text.substr(from));
  return parts;
}

// A regular expression keeps its backslashes, which make these characters literal there too.
Pattern pattern_of(std::string_view text, bool regex) {
  if (regex) return Pattern(std::string(Pattern::kRegexPrefix).append(text), Regex::Span::whole);
  std::string name;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\' && at + 1 < text.size() && kEscapable.find(text[at + 1]) != std::string_view::npos)
      ++at;
    name += text[at];
  }
  return Pattern(name);
}

Error invalid(std::string_view expression, std::string_view why) {
  return Error(fmt::format("the NVTX filter '{}' {}.", expression, why));
}

}  // namespace

NvtxExpression::NvtxExpression(std::string_view text) {
  if (text.size() > kLongestExpression) {
    throw Error(
        fmt::format("an NVTX filter is longer than {} bytes. Split it into several.", kLongestExpression));
  }
  std::string_view rest = text;
  const bool regex = rest.starts_with(Pattern::kRegexPrefix);
  if (regex) rest.remove_prefix(Pattern::kRegexPrefix.size());
  const auto parts = split_unescaped(rest, '@');
  if (parts.size() > 2)
    throw invalid(text, "names two domains. Give one filter for each, or write \\@ for a literal @");
  if (parts.size() == 2 && parts.front() != "<default domain>") domain_ = pattern_of(parts.front(), regex);
  parse_ranges(parts.back(), text, regex);
}

void NvtxExpression::parse_ranges(std::string_view ranges, std::string_view whole, bool regex) {
  std::string body(ranges);
  // At either end, a bracket is an anchor, unless a slash before it makes it part of the regular expression.
  if (regex && body.starts_with("/[")) {
    body.erase(0, 1);
  } else if (body.starts_with('[')) {
    body.erase(0, 1);
    from_outermost_ = true;
  }
  if (ends_with_unescaped(body, ']')) {
    body.pop_back();
    to_innermost_ = !(regex && ends_with_unescaped(body, '/'));
    if (!to_innermost_) body.back() = ']';
  }
  push_pop_ = from_outermost_ || to_innermost_ || !unescaped(body, '/').empty();
  if (ends_with_unescaped(body, '/')) body.pop_back();
  if (body.starts_with('/')) body.erase(0, 1);
  if (push_pop_ && !regex && !unescaped(body, ',').empty()) {
    throw invalid(whole,
                  "mixes a comma list (start/end ranges) with a stack (push/pop ranges). Give one filter "
                  "for each, or write \\, for a literal comma");
  }

  for (const std::string_view part : split_unescaped(body, push_pop_ ? '/' : ',')) {
    if (part.empty()) throw invalid(whole, "has an empty range name. Name each range, as in step/decode");
    if (push_pop_ && (part == "*" || part == "+")) {
      steps_.push_back({part == "*" ? Step::Kind::any_number : Step::Kind::any_one, Pattern("")});
    } else {
      steps_.push_back({Step::Kind::name, pattern_of(part, regex)});
    }
  }
}

bool NvtxExpression::matches_stack(std::span<const std::string_view> stack) const {
  // reached[n]: the steps so far can end just before stack[n].
  std::vector<bool> reached(stack.size() + 1, !from_outermost_);
  reached[0] = true;
  for (const Step& step : steps_) {
    std::vector<bool> next(reached.size(), false);
    for (std::size_t n = 0; n < next.size(); ++n) {
      if (step.kind == Step::Kind::any_number) {
        next[n] = reached[n] || (n > 0 && next[n - 1]);
      } else if (n > 0 && reached[n - 1]) {
        next[n] = step.kind == Step::Kind::any_one || step.name.matches(stack[n - 1]);
      }
    }
    reached = std::move(next);
  }
  return to_innermost_ ? bool(reached.back())
                       : std::find(reached.begin(), reached.end(), true) != reached.end();
}

bool NvtxExpression::matches_set(std::span<const std::string_view> names) const {
  return std::all_of(steps_.begin(), steps_.end(), [&](const Step& step) {
    return std::any_of(names.begin(), names.end(),
                       [&](std::string_view name) { return step.name.matches(name); });
  });
}

bool NvtxExpression::matches(std::span<const OpenRange> open) const {
  // Each domain has a stack of its own, and a regular expression may match several domains.
  return std::any_of(open.begin(), open.end(), [&](const OpenRange& candidate) {
    if (candidate.start_end == push_pop_ || !domain_.matches(candidate.domain)) return false;
    std::vector<std::string_view> names;
    for (const OpenRange& range : open) {
      if (range.start_end != push_pop_ && range.domain == candidate.domain) names.push_back(range.name);
    }
    return push_pop_ ? matches_stack(names) : matches_set(names);
  });
}

NvtxFilter::NvtxFilter(std::span<const std::string> includes, std::span<const std::string> excludes)
    : includes_(includes.begin(), includes.end()), excludes_(excludes.begin(), excludes.end()) {}

bool NvtxFilter::admits(std::span<const OpenRange> open) const {
  const auto matches = [&](const NvtxExpression& expression) { return expression.matches(open); };
  return (includes_.empty() || std::any_of(includes_.begin(), includes_.end(), matches)) &&
         std::none_of(excludes_.begin(), excludes_.end(), matches);
}

}  // namespace lightgap
