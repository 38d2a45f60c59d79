#include "agent/measure/agenda.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace lightgap::agent {
namespace {

// A range of Speed of Light takes about 400 KiB of host memory.
constexpr std::size_t kMostReplayedNodes = 1024;

bool is_selected(const Site* site) { return site->selected; }

}  // namespace

DevicePlan* Agenda::plan_for(std::uint32_t device, driver::Context context) {
  auto known = plans_.find(device);
  if (known == plans_.end()) {
    initialise_profiler();
    if (const std::string obstacle = obstacle_to_profiling(device); !obstacle.empty()) {
      parts_.modes.give_up(
          "counters-unsupported",
          fmt::format("CUPTI cannot read GPU {}'s counters, because of {}. Kernels have times but no "
                      "Speed of Light.",
                      device, obstacle));
      return nullptr;
    }
    const std::string chip = chip_name_of(device);
    // Planning ahead comes before the first launch, which otherwise describes the devices.
    Catalogue& catalogue = parts_.recording.catalogue;
    if (!catalogue.has_devices()) catalogue.set_devices(driver::describe_all());
    catalogue.set_chip(device, chip);
    known = plans_.try_emplace(device, ChipPlans::of(chip, context), parts_.options, parts_.recording.journal)
                .first;
  }
  if (parts_.modes.current() == Mode::live) known->second.rotation(true);
  return &known->second;
}

void Agenda::check_room_for_backup(driver::Context context) {
  const driver::CurrentContext current(context);
  const driver::Memory memory = driver::memory_of_current_context();
  if (memory.total - memory.free <= memory.free) return;
  parts_.modes.avoid_replay(fmt::format("a replay's backup would not fit: {} of the GPU's {} MiB are in use",
                                        (memory.total - memory.free) >> 20U, memory.total >> 20U));
}

std::optional<Request> Agenda::request_for(const Launch& launch, Site& site,
                                           const CounterConfig* configured) {
  Kernel& kernel = *site.kernel;
  const driver::Context context =
      launch.context != nullptr ? launch.context : driver::context_of(launch.stream);
  if (context == nullptr) return std::nullopt;
  if (parts_.modes.may_leave_replay()) check_room_for_backup(context);
  Request request{.site = &site,
                  .correlation = launch.correlation,
                  .plan = plan_for(kernel.device, context),
                  .setup = {.context = context}};
  if (request.plan == nullptr) return std::nullopt;

  const bool replays = parts_.modes.current() == Mode::replay;
  if (kernel.is_container()) {
    request.layout = parts_.layouts.of(kernel);
    if (!request.layout) return std::nullopt;
    const std::vector<Site*> nodes = parts_.readout.node_sites(request);
    if (replays && std::ranges::any_of(nodes, is_selected) && ask_for_nodes(request)) return request;
    // The whole graph's counters say nothing about a part of it.
    if (nodes.empty() || !std::ranges::all_of(nodes, is_selected)) {
      site.wanted = false;
      return std::nullopt;
    }
  } else if (replays) {
    if (!parts_.schedule.wants_replay(kernel)) {
      kernel.wanted = false;
      return std::nullopt;
    }
    request.setup.replay = true;
    request.setup.config = &request.plan->replay_config(
        parts_.schedule.is_major(kernel) ? kernel.progress.verdict() : std::nullopt);
    return request;
  }
  return ask_for_group(request, configured) ? std::optional(std::move(request)) : std::nullopt;
}

bool Agenda::ask_for_nodes(Request& request) {
  const Kernel& graph = *request.site->kernel;
  if (parts_.options.whole_graphs || graph.progress.nodes_unmatched || !parts_.schedule.wants_replay(graph))
    return false;
  if (!request.layout->is_chain || request.layout->kernels.size() > kMostReplayedNodes) {
    parts_.recording.journal.note("graph-nodes-unmeasured",
                                  fmt::format("The nodes of a CUDA graph with parallel branches, or with "
                                              "over {} kernels, are not replayed. They "
                                              "have counters only where they also ran outside the graph.",
                                              kMostReplayedNodes));
    return false;
  }
  request.setup.replay = true;
  request.setup.config = &request.plan->graph_nodes_config();
  request.setup.most_ranges = request.layout->kernels.size();
  return true;
}

bool Agenda::ask_for_group(Request& request, const CounterConfig* configured) {
  Kernel& kernel = *request.site->kernel;
  const Rotation& rotation = request.plan->rotation(false);
  if (parts_.schedule.due_groups(kernel, rotation).empty()) kernel.wanted = false;
  request.group = parts_.schedule.choose_group(kernel, rotation, request.plan->index_of(configured));
  if (request.group) request.setup.config = &request.plan->group(*request.group);
  return request.group.has_value();
}

void Agenda::reconsider() {
  if (parts_.modes.current() != Mode::live) return;
  const Catalogue& catalogue = parts_.recording.catalogue;
  for (std::uint32_t id = catalogue.sizes().kernels; id > 0; --id) {
    Kernel& kernel = catalogue.kernel_at(id);
    if (kernel.wanted || kernel.progress.group_samples.empty() || !parts_.schedule.is_major(kernel)) continue;
    kernel.wanted = !parts_.schedule.due_groups(kernel, plans_.at(kernel.device).rotation(false)).empty();
  }
}

}  // namespace lightgap::agent
