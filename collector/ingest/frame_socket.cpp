#include "collector/ingest/frame_socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "schema/frame.hpp"

namespace lightgap {
namespace {

constexpr std::size_t kReadBytes = 256U << 10U;

using AddressCall = int (*)(int, const sockaddr*, socklen_t);

Descriptor socket_at(const std::string& path, AddressCall bind_or_connect) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    errno = ENAMETOOLONG;
    return Descriptor();
  }
  path.copy(address.sun_path, path.size());
  Descriptor result(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!result.is_open()) return result;
  if (bind_or_connect(result.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return Descriptor();
  return result;
}

}  // namespace

FrameSocket::FrameSocket(Descriptor connection)
    : connection_(std::move(connection)), splitter_(std::make_unique<FrameSplitter>()) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  peer_pid_ = peer.pid;
  peer_user_ = peer.uid;
}

FrameSocket::FrameSocket(FrameSocket&&) noexcept = default;
FrameSocket& FrameSocket::operator=(FrameSocket&&) noexcept = default;
FrameSocket::~FrameSocket() = default;

bool FrameSocket::receive(const FrameHandler& handle) {
  std::array<char, kReadBytes> buffer;
  const ssize_t size = recv(descriptor(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size <= 0) return size < 0 && (errno == EAGAIN || errno == EINTR);
  splitter_->append({buffer.data(), static_cast<std::size_t>(size)});
  while (const auto frame = splitter_->next()) handle(*frame);
  return true;
}

bool FrameSocket::send(std::string_view frame) {
  return ::send(descriptor(), frame.data(), frame.size(), MSG_NOSIGNAL | MSG_DONTWAIT) ==
         static_cast<ssize_t>(frame.size());
}

Descriptor listen_at(const std::string& path) {
  Descriptor listener = socket_at(path, bind);
  if (listener.is_open() && listen(listener.get(), SOMAXCONN) != 0) return Descriptor();
  return listener;
}

Descriptor connect_to(const std::string& path) { return socket_at(path, connect); }

std::vector<bool> wait_readable(std::span<const int> descriptors, std::chrono::milliseconds timeout) {
  std::vector<pollfd> watched;
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN});
  poll(watched.data(), watched.size(),
       static_cast<int>(std::clamp<std::int64_t>(timeout.count(), 0, INT_MAX)));
  std::vector<bool> readable;
  for (const pollfd& entry : watched) readable.push_back(entry.revents != 0);
  return readable;
}

std::chrono::milliseconds time_until(std::chrono::steady_clock::time_point deadline) {
  using std::chrono::milliseconds;
  return std::max(std::chrono::ceil<milliseconds>(deadline - std::chrono::steady_clock::now()),
                  milliseconds(0));
}

}  // namespace lightgap
