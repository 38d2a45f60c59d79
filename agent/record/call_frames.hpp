#pragma once

// A recording's contexts, as the tree of frames that wire.capnp defines. Thread-safe and bounded.

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "agent/context/context.hpp"

namespace lightgap::agent {

class CallFrames {
 public:
  // Of the two, one is null. What they point to lasts.
  struct Frame {
    std::uint32_t parent = 0;
    const PythonFrame* python = nullptr;
    const OperatorFrame* operation = nullptr;
    std::uint32_t compiled_from = 0;
  };

  // Of a context's innermost frame. 0 is none.
  struct Ids {
    std::uint32_t with_inputs = 0;
    std::uint32_t without_inputs = 0;
  };

  // Past a limit, `with_inputs` is `without_inputs`, and past another both are 0.
  Ids add(const Context& context);

  // Gives frames of Inductor's code the origins that have become known since. Returns their ids.
  std::vector<std::uint32_t> add_origins();

  std::uint32_t size() const;
  Frame at(std::uint32_t id) const;

  // What was lost, or could not be read: ids and texts.
  std::vector<std::pair<std::string, std::string>> notes() const;

  std::atomic<bool> are_wanted = false;
  // Set once some launch has lost its inputs, or its whole context.
  std::atomic<bool> lost_inputs = false;
  std::atomic<bool> lost_contexts = false;

 private:
  struct Node {
    Frame frame;
    std::uint32_t variants = 0;  // Frames that are this one with inputs.
  };

  std::uint32_t add_stack(std::uint32_t parent, const PythonStack& stack);
  std::uint32_t add_operator(std::uint32_t parent, const OperatorFrame& operation);
  std::uint32_t add_inputs(std::uint32_t plain, const OperatorFrame& operation);

  mutable std::mutex mutex_;
  std::vector<Node> nodes_;
  std::map<std::pair<std::uint32_t, const PythonStack*>, std::uint32_t> stacks_;
  std::map<std::pair<std::uint32_t, OperatorFrame>, std::uint32_t> operators_;
  std::vector<std::uint32_t> awaiting_origins_;
  std::size_t variants_ = 0;
  std::size_t input_words_ = 0;
};

}  // namespace lightgap::agent
