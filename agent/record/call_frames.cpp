#include "agent/record/call_frames.hpp"

#include <utility>

#include "agent/context/callers.hpp"
#include "agent/context/compiled_lines.hpp"
#include "schema/inductor_files.hpp"
#include "schema/limits.hpp"

namespace lightgap::agent {
namespace {

// Operators whose shapes never repeat may take half of each. The other half is for those with few shapes.
constexpr std::size_t kMostVariants = 16384;
constexpr std::size_t kMostInputWords = 1U << 19U;
constexpr std::uint32_t kFewVariants = 16;

}  // namespace

std::uint32_t CallFrames::add_stack(std::uint32_t parent, const PythonStack& stack) {
  if (const auto known = stacks_.find({parent, &stack}); known != stacks_.end()) return known->second;
  const std::uint32_t caller = stack.caller != nullptr ? add_stack(parent, *stack.caller) : parent;
  if (nodes_.size() == limits::kCallFrames) return 0;
  nodes_.push_back({{.parent = caller, .python = stack.frame}});
  const auto id = static_cast<std::uint32_t>(nodes_.size());
  if (is_inductors_file(stack.frame->file)) awaiting_origins_.push_back(id);
  return stacks_[{parent, &stack}] = id;
}

std::uint32_t CallFrames::add_operator(std::uint32_t parent, const OperatorFrame& operation) {
  std::pair key(parent, operation);
  if (const auto known = operators_.find(key); known != operators_.end()) return known->second;
  if (nodes_.size() == limits::kCallFrames) return 0;
  auto& [kept, id] = *operators_.emplace(std::move(key), 0).first;
  nodes_.push_back({{.parent = parent, .operation = &kept.second}});
  return id = static_cast<std::uint32_t>(nodes_.size());
}

std::uint32_t CallFrames::add_inputs(std::uint32_t plain, const OperatorFrame& operation) {
  const std::uint32_t parent = nodes_[plain - 1].frame.parent;
  if (const auto known = operators_.find({parent, operation}); known != operators_.end())
    return known->second;
  const std::size_t share = nodes_[plain - 1].variants < kFewVariants ? 1 : 2;
  const bool has_room = variants_ < kMostVariants / share && input_words_ < kMostInputWords / share;
  const std::uint32_t id = has_room ? add_operator(parent, operation) : 0;
  if (id == 0) {
    lost_inputs = true;
    return plain;
  }
  ++nodes_[plain - 1].variants;
  ++variants_;
  input_words_ += operation.inputs.size();
  return id;
}

CallFrames::Ids CallFrames::add(const Context& context) {
  if (context.empty() || !are_wanted) return {};
  const std::lock_guard lock(mutex_);
  std::uint32_t id = 0;
  const OperatorFrame* operation = nullptr;
  for (const auto& part : context) {
    operation = std::get_if<OperatorFrame>(&part);
    id = operation != nullptr
             ? add_operator(id, {operation->name, operation->is_backward_node, operation->continues_call})
             : add_stack(id, *std::get<const PythonStack*>(part));
    if (id != 0) continue;
    lost_contexts = true;
    return {};
  }
  return {operation != nullptr && !operation->inputs.empty() ? add_inputs(id, *operation) : id, id};
}

std::vector<std::uint32_t> CallFrames::add_origins() {
  const std::lock_guard lock(mutex_);
  std::vector<std::uint32_t> changed;
  for (const std::uint32_t id : std::exchange(awaiting_origins_, {})) {
    const std::optional<const PythonStack*> origin = compiled_lines::origin_of(*nodes_[id - 1].frame.python);
    if (!origin) awaiting_origins_.push_back(id);
    if (origin.value_or(nullptr) == nullptr) continue;
    const std::uint32_t compiled_from = add_stack(0, **origin);
    nodes_[id - 1].frame.compiled_from = compiled_from;
    changed.push_back(id);
  }
  return changed;
}

std::vector<std::pair<std::string, std::string>> CallFrames::notes() const {
  if (!are_wanted) return {};
  auto notes = callers::refusals();
  if (lost_inputs) {
    notes.emplace_back(
        "shape-limit",
        "Operators ran with more different shapes than lightgap keeps. The later ones are in one "
        "row for each line, with no shapes and no floor. Profile a shorter part of the job.");
  }
  if (lost_contexts) {
    notes.emplace_back(
        "caller-limit",
        "Kernels were launched from more different places than lightgap keeps, so some have no "
        "callers. Profile a shorter part of the job.");
  }
  return notes;
}

std::uint32_t CallFrames::size() const {
  const std::lock_guard lock(mutex_);
  return static_cast<std::uint32_t>(nodes_.size());
}

CallFrames::Frame CallFrames::at(std::uint32_t id) const {
  const std::lock_guard lock(mutex_);
  return nodes_[id - 1].frame;
}

}  // namespace lightgap::agent
