#include "agent/context/operator_stack.hpp"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "agent/context/stack_table.hpp"
#include "agent/support/hash.hpp"
#include "agent/support/pages.hpp"

namespace lightgap::agent {
namespace {

// The engine runs each node inside a call of this name, where it also sums and reshapes the node's results.
constexpr std::string_view kEvaluation = "autograd::engine::evaluate_function: ";

constexpr std::string_view kAten = "aten::";

// Two calls in three are of these, which launch nothing themselves, so their inputs are not worth reading.
[[gnu::flatten]] bool only_views_or_allocates(std::string_view aten_name) {
  return aten_name == "as_strided" || aten_name == "view" || aten_name == "t" || aten_name == "transpose" ||
         aten_name == "empty" || aten_name == "empty_strided" || aten_name == "empty_like" ||
         aten_name == "reshape" || aten_name == "_unsafe_view" || aten_name == "_reshape_alias" ||
         aten_name == "select" || aten_name == "slice" || aten_name == "narrow" || aten_name == "permute" ||
         aten_name == "expand" || aten_name == "unsqueeze" || aten_name == "squeeze" || aten_name == "detach";
}

// What the forward pass leaves for the backward one. The oldest entries are overwritten.
class ForwardPasses {
 public:
  static ForwardPasses& of_process() {
    static auto* const passes = new ForwardPasses;
    return *passes;
  }

  void remember(std::uint64_t thread, std::int64_t sequence, const PythonStack* stack) {
    const std::uint64_t key = key_of(thread, sequence);
    stacks_[key % kNodes].store(pair_of(tag_of(key), table_.number_of(stack)), std::memory_order_release);
  }
  const PythonStack* stack_of(std::uint64_t thread, std::int64_t sequence) const {
    const std::uint64_t key = key_of(thread, sequence);
    const std::uint64_t entry = stacks_[key % kNodes].load(std::memory_order_acquire);
    return entry >> 32U == tag_of(key) ? table_.numbered(static_cast<std::uint32_t>(entry)) : nullptr;
  }

  void thread_began(std::uint64_t thread) {
    threads_[thread % kThreads].pointer = __builtin_thread_pointer();
    threads_[thread % kThreads].number = thread;
  }
  void thread_ended(std::uint64_t thread) {
    threads_[thread % kThreads].number.compare_exchange_strong(thread, 0);
  }
  const void* pointer_of(std::uint64_t thread) const {
    const Thread& known = threads_[thread % kThreads];
    return thread != 0 && known.number == thread ? known.pointer.load() : nullptr;
  }

 private:
  static constexpr std::size_t kNodes = 1U << 18U;
  static constexpr std::size_t kThreads = 1U << 12U;

  struct Thread {
    std::atomic<std::uint64_t> number;
    std::atomic<const void*> pointer;
  };

  static std::uint64_t key_of(std::uint64_t thread, std::int64_t sequence) {
    return thread * 0x9E3779B97F4A7C15 + static_cast<std::uint64_t>(sequence);
  }
  static std::uint32_t tag_of(std::uint64_t key) { return static_cast<std::uint32_t>(key / kNodes); }

  const StackTable& table_ = StackTable::of_process();
  Pages<std::atomic<std::uint64_t>, kNodes> stacks_;
  Pages<Thread, kThreads> threads_;
};

}  // namespace

OperatorStack* OperatorStack::make(const TorchLibrary& torch) noexcept try {
  static const pthread_key_t at_thread_exit = [] {
    pthread_key_t key{};
    pthread_key_create(&key, [](void*) {
      ForwardPasses::of_process().thread_ended(mine->thread_);
      delete std::exchange(mine, nullptr);
    });
    return key;
  }();
  ForwardPasses::of_process().thread_began(torch.this_thread());
  mine = new OperatorStack;
  mine->thread_ = torch.this_thread();
  pthread_setspecific(at_thread_exit, mine);
  return mine;
} catch (const std::bad_alloc&) {
  return nullptr;
}

OperatorStack::Call* OperatorStack::push(Address record, std::string_view name) {
  if (depth_ == kMostDepth) return nullptr;
  static constexpr Call kOutside{};
  const Call& outer = depth_ > 0 ? calls_[depth_ - 1] : kOutside;
  Call& call = calls_[depth_++];
  call.record = record;
  call.name_length = static_cast<std::uint32_t>(name.copy(call.name.data(), call.name.size()));
  call.path_hash = 0;
  call.inputs_begin = call.inputs_end = outer.inputs_end;
  call.has_launched = false;
  call.is_atens = name.starts_with(kAten);
  call.is_differentiated = outer.is_differentiated;
  // No Python runs between one of ATen's operators and those that it is made of.
  call.python = outer.is_atens ? outer.python : python_frames::Reading{};
  call.node = outer.node;
  return &call;
}

void OperatorStack::start_operator(TorchLibrary& torch, Address record) {
  std::string_view name = torch.name_of(record);
  const bool is_evaluation = name.starts_with(kEvaluation);
  if (is_evaluation) name.remove_prefix(kEvaluation.size());
  Call* call = push(record, name);
  if (call == nullptr) return;
  if (is_evaluation) {
    call->node = call;
    call->is_differentiated = false;
    call->forward_stack = nullptr;
    call->forward_thread = 0;
    call->python_depth = python_frames::depth();
    return;
  }
  if (call->is_atens) torch.study(record);
  if (!call->is_atens || !only_views_or_allocates(name.substr(kAten.size()))) {
    call->inputs_end +=
        static_cast<std::uint32_t>(torch.pack_inputs(record, std::span(words_).subspan(call->inputs_begin)));
  }
  const std::int64_t sequence = torch.sequence_of(record).number;
  if (sequence < 0) return;
  call->is_differentiated = true;
  // Tracing a model for torch.compile would fill the table with the compiler's own stacks.
  if (torch.is_off_gpu(record)) return;
  if (call->python.stack == nullptr) call->python = python_frames::renewed({});
  const PythonStack* stack = call->python.stack;
  // A second derivative leads to the same line as the first.
  if (stack == nullptr && call->node != nullptr) stack = call->node->forward_stack;
  ForwardPasses::of_process().remember(thread_, sequence, stack);
}

void OperatorStack::start_backward_node(const TorchLibrary& torch, Address record) {
  // A node that is called outside the engine, or by another node, counts as part of what calls it.
  if (depth_ == 0 || calls_[depth_ - 1].node != &calls_[depth_ - 1] || calls_[depth_ - 1].forward_thread != 0)
    return;
  Call& node = calls_[depth_ - 1];
  const TorchLibrary::Sequence sequence = torch.sequence_of(record);
  // A node that stores a parameter's gradient has no number, and runs right after the one that computed it.
  if (sequence.number >= 0)
    last_forward_stack_ = ForwardPasses::of_process().stack_of(sequence.forward_thread, sequence.number);
  node.forward_stack = last_forward_stack_;
  node.forward_thread = sequence.forward_thread;
}

void OperatorStack::end(Address record) noexcept {
  for (std::size_t at = depth_; at > 0; --at) {
    if (calls_[at - 1].record != record) continue;
    depth_ = at - 1;
    return;
  }
}

OperatorStack::Origin OperatorStack::origin() const {
  const Call& innermost = calls_[depth_ - 1];
  if (innermost.node == nullptr)
    return {nullptr, python_frames::renewed(innermost.python).stack, std::span(calls_).first(depth_)};
  const PythonStack* stack = python_frames::current(innermost.node->python_depth);
  // A checkpoint runs part of the forward pass again, from Python, inside whichever node needs it first.
  const bool is_recomputed = innermost.is_differentiated && stack != nullptr;
  return {is_recomputed ? nullptr : innermost.node, stack, {innermost.node + 1, &innermost + 1}};
}

std::uint64_t OperatorStack::hash_of_path(std::size_t depth) const {
  if (depth == 0) return 0;
  const Call& call = calls_[depth - 1];
  if (call.path_hash == 0) call.path_hash = mix(hash_of_path(depth - 1), hash_of(call.name_text()));
  return call.path_hash;
}

std::uint64_t OperatorStack::hash_of_context() const {
  const Call& innermost = calls_[depth_ - 1];
  const Origin from = origin();
  std::uint64_t hash = mix(hash_of_path(depth_) + (innermost.has_launched ? 1 : 0), bits_of(from.stack));
  if (from.node != nullptr) hash = mix(hash, bits_of(from.node->forward_stack));
  for (const std::int64_t word : inputs_of(innermost)) hash = mix(hash, static_cast<std::uint64_t>(word));
  return hash;
}

Context OperatorStack::context() const {
  const Call& innermost = calls_[depth_ - 1];
  const Origin from = origin();
  Context context;
  if (from.node != nullptr) {
    if (from.node->forward_stack != nullptr) context.emplace_back(from.node->forward_stack);
    context.emplace_back(OperatorFrame{std::string(from.node->name_text()), true});
  }
  if (from.stack != nullptr) context.emplace_back(from.stack);
  for (const Call& call : from.operators) {
    context.emplace_back(OperatorFrame{std::string(call.name_text())});
  }
  if (auto* last = context.empty() ? nullptr : std::get_if<OperatorFrame>(&context.back())) {
    last->continues_call = innermost.has_launched;
    last->inputs.assign(inputs_of(innermost).begin(), inputs_of(innermost).end());
  }
  return context;
}

const void* OperatorStack::forward_thread() const noexcept {
  // The outermost node, since a checkpoint's inner ones were recorded on this same thread.
  for (const Call& call : std::span(calls_).first(depth_)) {
    if (call.node != nullptr) return ForwardPasses::of_process().pointer_of(call.forward_thread);
  }
  return nullptr;
}

}  // namespace lightgap::agent
