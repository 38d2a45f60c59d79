#pragma once

// The recording of a process from the start of CUDA to its exit, and the delivery of its stream.

#include "agent/session/own_files.hpp"
#include "agent/session/stage.hpp"
#include "agent/transport/courier.hpp"

namespace lightgap::agent {

// Never destroy one: its courier's thread may outlast the exit handlers.
class WholeRun {
 public:
  // Opens the stage's outer window. If CUPTI cannot be used, the stream says why. Throws Error.
  WholeRun(ThreadState& thread, Stage& stage, const Options& options, const OptionList& given);

  const std::shared_ptr<Outbox>& outbox() const { return outbox_; }

  // Prints what the courier, which has no standard error, has to say.
  void relay_warnings();

  // After the last frame: waits for its delivery, and writes the report if one is wanted. Once only.
  void finish();

 private:
  OwnFiles files_;
  std::shared_ptr<Outbox> outbox_ = std::make_shared<Outbox>();
  std::optional<Courier> courier_;
  std::atomic<bool> finished_ = false;
  std::atomic<int> relaying_ = 0;  // Threads in relay_warnings.
};

}  // namespace lightgap::agent
