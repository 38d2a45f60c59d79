#include "tools/cli/preflight.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "agent/cupti/locate.hpp"
#include "agent/plan/metric_request.hpp"
#include "schema/error.hpp"

namespace lightgap::cli {
namespace {

std::string simulated_chip(const std::string& path) {
  std::ifstream file(path);
  if (!file)
    throw Error(fmt::format("--simulate: cannot open {}: {}. Check the name.", path, std::strerror(errno)));
  try {
    return nlohmann::json::parse(file).value("chip", "GH100");
  } catch (const std::exception& error) {
    throw Error(
        fmt::format("--simulate: {} is not a JSON object with a chip's name: {}", path, error.what()));
  }
}

// Null where CUPTI is missing or does not know the chip. The agent will report that in its own words.
std::unique_ptr<agent::Chip> open_chip(const std::string& name, const std::string& cupti) {
  try {
    if (agent::load_cupti(cupti).has_range_profiler) return std::make_unique<agent::Chip>(name);
  } catch (const Error&) {
  }
  return nullptr;
}

// Refuses a request only if none of the chips has it.
void check_metrics(const Options& options, const std::vector<std::string>& chips) {
  std::vector<std::string> unmet = options.metrics;
  std::map<std::string, std::string> first_refusals;
  for (const std::string& name : chips) {
    if (unmet.empty()) return;
    const auto chip = open_chip(name, options.cupti);
    if (!chip) continue;
    std::erase_if(unmet, [&](const std::string& request) {
      try {
        agent::resolve_metrics(*chip, std::span(&request, 1));
        return true;
      } catch (const Error& error) {
        first_refusals.emplace(request, error.what());
        return false;
      }
    });
  }
  if (!unmet.empty() && !first_refusals.empty()) throw Error(first_refusals.at(unmet.front()));
}

}  // namespace

void check_before_launch(const Options& options, const std::string& simulation) {
  if (simulation.empty()) {
    check_metrics(options, {"GH100", "GB100", "GA100", "AD102", "GA102", "GB202", "TU104"});
  } else {
    check_metrics(options, {simulated_chip(simulation)});
  }
}

}  // namespace lightgap::cli
