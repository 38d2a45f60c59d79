#include "agent/measure/readout.hpp"

#include <algorithm>

namespace lightgap::agent {
namespace {

double value_of(const Measurement& measurement, std::string_view metric) {
  const auto& names = measurement.config->metrics;
  const auto found = std::find(names.begin(), names.end(), metric);
  return found != names.end() ? measurement.values[static_cast<std::size_t>(found - names.begin())] : 0;
}

Measurement evaluate(const Request& request, const RangeProfiler& profiler, std::size_t range) {
  const CounterConfig& config = *request.setup.config;
  return {.site = request.site->id,
          .config = &config,
          .values = request.plan->evaluate(config, profiler.counter_data(), range),
          .replayed = request.setup.replay};
}

// A range that missed the graph is shorter than any run of it could be.
bool covers(const Measurement& measurement, const Layout& layout) {
  std::uint64_t longest_ns = 0;
  for (const Node& node : layout.kernels) longest_ns = std::max(longest_ns, node.duration_ns);
  return value_of(measurement, kDuration) >= static_cast<double>(longest_ns) / 4;
}

}  // namespace

std::vector<Site*> Readout::node_sites(const Request& request) {
  std::vector<Site*> sites;
  for (const Node& node : request.layout->kernels) {
    sites.push_back(&resolver_.node_site(*request.site, *node.kernel, node.id, request.correlation));
  }
  return sites;
}

std::vector<Site*> Readout::count_nodes(const Request& request) {
  std::vector<Site*> sites = node_sites(request);
  for (Site*& site : sites) {
    if (recording_.selector.takes(*site)) {
      site->count_launch();
    } else {
      ++std::exchange(site, nullptr)->unselected;
    }
  }
  return sites;
}

std::vector<Measurement> Readout::read(const Request& request, const RangeProfiler& profiler,
                                       RangeProfiler::Ranges ranges, std::span<Site* const> nodes) {
  if (ranges.collected == 0) return {};
  if (request.layout && request.setup.replay) {
    return read_nodes(request, profiler, ranges.dropped == 0 ? ranges.collected : 0, nodes);
  }
  if (ranges.collected == 1 && ranges.dropped == 0) return read_one(request, profiler);
  recording_.journal.note(
      "ranges-unmatched",
      "Some measurements were discarded, because CUPTI counted other kernels in with the launch.");
  return {};
}

std::vector<Measurement> Readout::read_one(const Request& request, const RangeProfiler& profiler) {
  Measurement measurement = evaluate(request, profiler, 0);
  if (request.layout && !covers(measurement, *request.layout)) {
    recording_.journal.note("graph-unmeasured",
                            "The counters around a CUDA graph's launch did not cover its kernels, "
                            "so the graph as a whole has no Speed of Light.");
    return {};
  }
  Kernel& kernel = *request.site->kernel;
  measurement.first_launch = kernel.launches == 1;
  request.plan->learn(kernel.progress, *measurement.config, measurement.values);
  return {std::move(measurement)};
}

std::vector<Measurement> Readout::read_nodes(const Request& request, const RangeProfiler& profiler,
                                             std::size_t ranges, std::span<Site* const> nodes) {
  std::vector<Measurement> all;
  std::vector<RangeIdentity> identities;
  for (std::size_t range = 0; range < ranges && ranges == nodes.size(); ++range) {
    const Measurement& measurement = all.emplace_back(evaluate(request, profiler, range));
    identities.push_back({value_of(measurement, kDuration), value_of(measurement, kBlocksLaunched)});
  }
  const auto sure = match_ranges(*request.layout, identities);
  if (!sure) {
    recording_.journal.note(
        "graph-nodes-unmatched",
        "CUPTI's ranges for a CUDA graph did not match its nodes one for one, and were discarded. Its "
        "kernels have counters only where they also ran outside the graph.");
    return {};
  }
  std::vector<Measurement> kept;
  for (std::size_t at = 0; at < all.size(); ++at) {
    if (nodes[at] == nullptr || nodes[at]->id == 0) continue;
    if (!(*sure)[at]) {
      recording_.journal.note(
          "graph-nodes-alike",
          "Some nodes of a CUDA graph are too alike in grid and time to tell whose counters are "
          "whose. They have counters only where they also ran outside the graph.");
      continue;
    }
    all[at].site = nodes[at]->id;
    all[at].graph_node = true;
    kept.push_back(std::move(all[at]));
  }
  return kept;
}

}  // namespace lightgap::agent
