// The HTML report: the JSON report, made smaller, in the page that draws it.

#include <unordered_map>

#include "collector/report/formats.hpp"
#include "collector/report/html_page.hpp"
#include "collector/report/json_value.hpp"

namespace lightgap::reporting {
namespace {

// Every kernel repeats the same long metric names, labels and advice. The page holds each once.
class StringTable {
 public:
  // The value with each key and each string replaced by its number. kernel.js has the inverse.
  Json packed(const Json& value) {
    if (value.is_string()) return number_of(value.get_ref<const std::string&>());
    if (value.is_array()) return array_of(value, [this](const Json& item) { return packed(item); });
    if (!value.is_object()) return value;
    Json::object_t object;
    object.reserve(value.size());
    for (const auto& [key, item] : value.get_ref<const Json::object_t&>()) {
      object.emplace_back(number_of(key), packed(item));
    }
    return object;
  }

  const std::vector<std::string>& strings() const { return strings_; }

 private:
  const std::string& number_of(const std::string& text) {
    const auto [entry, is_new] = numbers_.try_emplace(text, std::to_string(strings_.size()));
    if (is_new) strings_.push_back(text);
    return entry->second;
  }

  std::unordered_map<std::string, std::string> numbers_;
  std::vector<std::string> strings_;
};

Json first_step_json(const Report& report) {
  const std::optional<FirstStep> step = first_step(report);
  if (!step) return nullptr;
  return {{"kernel", step->kernel != nullptr ? Json(step->kernel - report.kernels.data()) : Json()},
          {"finding", step->finding != nullptr ? Json(step->finding->id) : Json()},
          {"text", step_text(*step)}};
}

std::string page_data(const Report& report) {
  Json data = report_json(report);
  StringTable table;
  for (const char* rows : {"kernels", "graphs"}) {
    for (Json& row : data[rows]) {
      for (const char* field : {"findings", "breakdown", "stalls", "metrics"})
        row[field] = table.packed(row[field]);
    }
  }
  data["strings"] = table.strings();
  data["first_step"] = first_step_json(report);
  return to_text(data);
}

}  // namespace

std::string render_html(const Report& report) {
  return html_page({.view = "report",
                    .cautions = cautions(*report.profile),
                    .facts = summary_facts(report),
                    .data = page_data(report),
                    .plain_text = render_page(report, {})});
}

}  // namespace lightgap::reporting
