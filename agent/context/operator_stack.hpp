#pragma once

// The PyTorch operators that one thread is inside. Only that thread uses it.

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "agent/context/context.hpp"
#include "agent/context/python_frames.hpp"
#include "agent/context/torch_library.hpp"
#include "schema/limits.hpp"

namespace lightgap::agent {

class OperatorStack {
 public:
  // Null if the thread has run no operator.
  static OperatorStack* of_this_thread() noexcept { return mine; }
  // Null if memory has run out.
  static OperatorStack* made_for_this_thread(const TorchLibrary& torch) noexcept {
    return mine != nullptr ? mine : make(torch);
  }

  void start_operator(TorchLibrary& torch, Address call);
  void start_backward_node(const TorchLibrary& torch, Address call);
  void end(Address call) noexcept;

  bool empty() const { return depth_ == 0; }
  std::uint64_t hash_of_context() const;
  Context context() const;
  void count_kernel() { calls_[depth_ - 1].has_launched = true; }

  // While it does autograd's work: the thread pointer of the thread that ran the forward pass, if that lives.
  const void* forward_thread() const noexcept;

 private:
  static constexpr std::size_t kMostDepth = 48;

  struct Call {
    Address record;
    mutable std::uint64_t path_hash;  // 0 until a launch asks for it, as few calls see one.
    std::uint32_t inputs_begin;
    std::uint32_t inputs_end;
    bool has_launched;
    bool is_atens;
    bool is_differentiated;  // It, or a call around it within the same backward node, has a sequence number.
    python_frames::Reading python;  // If it is differentiated.
    const Call* node;               // The backward node that it is, or is inside.
    std::uint32_t name_length;
    std::array<char, limits::kFunctionNameBytes> name;

    // Of a backward node.
    const PythonStack* forward_stack;
    std::uint64_t forward_thread;
    std::uint32_t python_depth;

    std::string_view name_text() const { return {name.data(), name_length}; }
  };

  // The parts of a context, which are outermost first.
  struct Origin {
    const Call* node;
    const PythonStack* stack;
    std::span<const Call> operators;
  };

  static OperatorStack* make(const TorchLibrary& torch) noexcept;
  Call* push(Address record, std::string_view name);
  Origin origin() const;
  std::uint64_t hash_of_path(std::size_t depth) const;
  std::span<const std::int64_t> inputs_of(const Call& call) const {
    return std::span(words_).subspan(call.inputs_begin, call.inputs_end - call.inputs_begin);
  }

  static inline constinit thread_local OperatorStack* mine = nullptr;

  std::uint64_t thread_ = 0;  // PyTorch's number for it.
  std::size_t depth_ = 0;
  const PythonStack* last_forward_stack_ = nullptr;
  std::array<Call, kMostDepth> calls_;
  std::array<std::int64_t, 4 * limits::kInputWords> words_;
};

}  // namespace lightgap::agent
