#include "collector/analysis/callers/stacks.hpp"

#include <fmt/core.h>

namespace lightgap::analysis {

std::vector<StackNode> time_by_stack(const Profile& profile, const std::vector<FrameOrigin>& origins,
                                     const CallersReport& report) {
  constexpr double kLeastShare = 1e-4;
  constexpr std::size_t kMostDepth = 160;
  if (profile.frames.size() == 1) return {};
  std::vector<StackNode> nodes = {{.name = "all kernels"}};
  std::vector<std::size_t> depths = {0};
  std::map<std::tuple<std::size_t, StackNode::Kind, std::string, std::string>, std::size_t> known;
  const auto child = [&](StackNode node) {
    if (depths[node.parent] == kMostDepth) return node.parent;
    const auto [entry, is_new] =
        known.try_emplace({node.parent, node.kind, node.name, node.place}, nodes.size());
    if (is_new) depths.push_back(depths[node.parent] + 1);
    if (is_new) nodes.push_back(std::move(node));
    return entry->second;
  };

  std::vector<std::size_t> node_of(profile.frames.size());
  for (std::size_t index = 1; index < profile.frames.size(); ++index) {
    const CallFrame& frame = profile.frames[index];
    const std::size_t parent = node_of[frame.parent];
    if (frame.kind != CallFrame::Kind::python) {
      node_of[index] = child(
          {parent, frame.backward ? StackNode::Kind::backward : StackNode::Kind::operation, frame.name});
    } else {
      const CallFrame& shown =
          frame.compiled_from != 0 ? profile.frames[origins[frame.compiled_from].caller] : frame;
      node_of[index] = is_frameworks(shown.file) ? parent
                                                 : child({parent, StackNode::Kind::python, shown.name,
                                                          fmt::format("{}:{}", shown.file, shown.line)});
    }
  }
  for (std::size_t kernel = 0; kernel < report.of_kernel.size(); ++kernel) {
    for (const Attribution& part : report.of_kernel[kernel]) {
      const std::size_t leaf =
          child({node_of[part.frame], StackNode::Kind::kernel, profile.kernels[kernel].name});
      nodes[leaf].total_ns += part.total_ns.value_or(0);
    }
  }
  for (std::size_t index = nodes.size() - 1; index > 0; --index)
    nodes[nodes[index].parent].total_ns += nodes[index].total_ns;

  // A parent has at least its child's time, so it is kept too.
  const double least_ns = kLeastShare * nodes.front().total_ns;
  std::vector<StackNode> kept;
  std::vector<std::size_t> positions(nodes.size());
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    if (nodes[index].total_ns <= least_ns) continue;
    positions[index] = kept.size();
    nodes[index].parent = positions[nodes[index].parent];
    kept.push_back(std::move(nodes[index]));
  }
  return kept;
}

}  // namespace lightgap::analysis
