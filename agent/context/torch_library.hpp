#pragma once

// PyTorch's RecordFunction callbacks, reached through the symbols that libtorch_cpu.so exports. What its
// headers keep inline moves between versions, so each such field is first found by what it must hold.

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "agent/context/foreign_memory.hpp"

namespace lightgap::agent {

class TorchLibrary {
 public:
  enum class Scope { function, backward_node };
  // A call is an at::RecordFunction. What a start callback returns must be null.
  using Start = std::unique_ptr<int> (*)(Address call);
  using End = void (*)(Address call, void* unused);

  struct Sequence {
    std::int64_t number = -1;  // Of the autograd node that the call is or may create, within its thread.
    std::uint64_t forward_thread = 0;
  };

  // Null until the program has loaded PyTorch.
  static TorchLibrary* find();

  // Why operators, or their inputs, are not read. Empty if they are.
  std::string refusal() const;
  bool is_usable() const { return is_usable_; }

  std::uint64_t add_callback(Scope scope, Start start, End end) const;
  void remove_callback(std::uint64_t handle) const { remove_callback_(handle); }

  // These are for a start callback.
  const char* name_of(Address call) const { return name_(call); }
  std::uint64_t this_thread() const { return this_thread_(); }
  // Shows it one of ATen's own operators, from which to learn the layout.
  void study(Address call) {
    if (sequence_at_.load(std::memory_order_relaxed) == kUnknown) find_sequence_in(call);
  }
  Sequence sequence_of(Address call) const;
  // Writes PackedInputs, and returns their length: 0 if they are unknown or do not fit.
  std::size_t pack_inputs(Address call, std::span<std::int64_t> words);
  // There are tensors, and all are elsewhere, or are a compiler's stand-ins.
  bool is_off_gpu(Address call);

 private:
  struct Callback;
  struct Value;
  class Packer;

  static constexpr int kUnknown = 0;
  static constexpr int kGivenUp = -1;

  explicit TorchLibrary(void* library);
  void find_sequence_in(Address call);
  void find_sizes_in(Address tensor);
  void find_list_tag_in(const Value& value);
  std::span<const Value> inputs_of(Address call) const;
  Address rank_field_of(const Value& value);
  bool is_list(const Value& value);

  std::uint64_t (*add_callback_)(Callback) = nullptr;
  void (*remove_callback_)(std::uint64_t) = nullptr;
  const char* (*name_)(Address) = nullptr;
  std::uint64_t (*this_thread_)() = nullptr;
  std::int64_t (*next_sequence_)() = nullptr;
  bool (*is_integer_list_)(const Value*) = nullptr;
  bool (*is_tensor_list_)(const Value*) = nullptr;
  Address dense_tensor_class_ = nullptr;
  bool is_usable_ = false;

  std::atomic<int> sequence_at_ = kUnknown;
  std::atomic<int> sizes_at_ = kUnknown;
  std::atomic<int> list_tag_ = kUnknown;
  std::atomic<int> calls_studied_ = 0;
  std::atomic<int> tensors_studied_ = 0;
};

}  // namespace lightgap::agent
