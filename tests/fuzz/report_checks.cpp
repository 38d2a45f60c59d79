#include "tests/fuzz/report_checks.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "collector/analysis/analyse.hpp"
#include "collector/diff/diff.hpp"
#include "collector/report/safe_text.hpp"
#include "schema/error.hpp"

namespace lightgap::fuzz {
namespace {

bool is_plain_text(const std::string& text) {
  const auto is_control = [](unsigned char byte) { return byte < ' ' && byte != '\n' && byte != '\r'; };
  return text == reporting::valid_utf8(text) && std::none_of(text.begin(), text.end(), is_control);
}

template <typename Subject>
void check_formats(const Subject& subject, RenderOptions options, bool has_timeline) {
  for (const Format format : {Format::text, Format::md, Format::csv}) {
    options.format = format;
    require(is_plain_text(render(subject, options)), "text is UTF-8 without controls");
  }
  require(nlohmann::json::accept(render(subject, {.format = Format::json})), "JSON is valid");
  if (has_timeline)
    require(nlohmann::json::accept(render(subject, {.format = Format::perfetto})), "a timeline is valid");
}

void check_page_data(const std::string& page) {
  const std::size_t start = page.find('>', page.find(R"(id="data")")) + 1;
  const std::string data = page.substr(start, page.find('<', start) - start);
  require(nlohmann::json::accept(data), "the page's data holds no markup");
}

}  // namespace

void require(bool holds, std::string_view property) {
  if (!holds) throw std::logic_error("does not hold: " + std::string(property));
}

void check_reports(Profile profile, std::size_t variety) try {
  constexpr GroupBy kGroupings[] = {GroupBy::kernel, GroupBy::name, GroupBy::range, GroupBy::launch};
  const bool has_timeline = !profile.spans.empty();
  const Report report = analyse(std::make_shared<const Profile>(std::move(profile)),
                                {.group_by = kGroupings[variety % std::size(kGroupings)],
                                 .expectations = {"regex:.:flops=1e9,bytes=1e6"}});
  for (const KernelReport& row : report.kernels)
    require(!row.verdict || (row.compute_pct && row.memory_pct), "a verdict has both figures");

  const bool in_full = variety % 3 == 0;
  check_formats(report, {.in_full = in_full, .raw_page = in_full}, has_timeline);
  if (variety % 7 == 0) check_page_data(render(report, {.format = Format::html}));
  if (report.group_by != GroupBy::kernel) return;
  const Diff diff = compare(report, report, {.fail_above_pct = 0});
  require(!fails(diff), "nothing is slower than itself");
  check_formats(diff, {}, has_timeline);
} catch (const Error& error) {
  require(false, std::string("what was loaded can be reported, but ") + error.what());
}

}  // namespace lightgap::fuzz
