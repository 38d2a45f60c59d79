#pragma once

// Unix sockets that carry frames. Nothing here blocks but wait_readable.

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collector/ingest/descriptor.hpp"

namespace lightgap {

class FrameSplitter;

using FrameHandler = std::function<void(std::string_view frame)>;

class FrameSocket {
 public:
  explicit FrameSocket(Descriptor connection);
  FrameSocket(FrameSocket&&) noexcept;
  FrameSocket& operator=(FrameSocket&&) noexcept;
  ~FrameSocket();

  int descriptor() const { return connection_.get(); }

  // From the kernel. The pid is 0 for a process outside this pid namespace.
  pid_t peer_pid() const { return peer_pid_; }
  uid_t peer_user() const { return peer_user_; }

  // Passes on the whole frames in one read. False once the peer has closed. Throws Error on bytes that
  // are not frames.
  bool receive(const FrameHandler& handle);

  // For requests, which fit in the socket's buffer. False if the peer has gone.
  bool send(std::string_view frame);

 private:
  Descriptor connection_;
  std::unique_ptr<FrameSplitter> splitter_;
  pid_t peer_pid_ = 0;
  uid_t peer_user_ = static_cast<uid_t>(-1);
};

// Both return a closed Descriptor on failure, and leave the cause in errno.
Descriptor listen_at(const std::string& path);
Descriptor connect_to(const std::string& path);

// Waits until some can be read, and says which. Negative descriptors are ignored.
std::vector<bool> wait_readable(std::span<const int> descriptors, std::chrono::milliseconds timeout);

// What is left until then, and never less than 0.
std::chrono::milliseconds time_until(std::chrono::steady_clock::time_point deadline);

}  // namespace lightgap
