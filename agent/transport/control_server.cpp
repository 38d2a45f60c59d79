#include "agent/transport/control_server.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>
#include <future>

#include "agent/support/clock.hpp"
#include "agent/support/guest.hpp"
#include "agent/support/hash.hpp"
#include "agent/transport/asio.hpp"
#include "schema/error.hpp"
#include "schema/frame.hpp"
#include "schema/paths.hpp"

namespace lightgap::agent {
namespace {

constexpr int kMostClients = 64;
constexpr std::size_t kMostRequestBytes = 1U << 20U;
constexpr int kMostRequestsOfClient = 1024;
// No other thread can wake this one (asio.hpp), so it looks into each outbox: often at first, then less.
constexpr std::chrono::microseconds kFirstLook(200);
constexpr std::chrono::microseconds kLastLook(20'000);

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Local::socket socket, const ControlServer::Handler& handler, int& clients)
      : socket_(std::move(socket)), timer_(socket_.get_executor()), handler_(handler), clients_(++clients) {}
  ~Connection() { --clients_; }

  void serve() {
    close_on_exec(socket_);
    receive();
    send();
  }

 private:
  void receive() {
    socket_.async_read_some(
        asio::buffer(buffer_), [self = shared_from_this()](const error_code& error, std::size_t size) {
          !error && self->take_requests({self->buffer_, size}) ? self->receive() : self->hang_up();
        });
  }

  bool take_requests(std::string_view bytes) try {
    splitter_.append(bytes);
    while (const auto frame = splitter_.next()) {
      if (++requests_ > kMostRequestsOfClient) return false;
      handler_(outbox_, read_request(*frame));
      look_ = kFirstLook;
      timer_.cancel();
    }
    return splitter_.pending_bytes() <= kMostRequestBytes;
  } catch (const std::exception&) {
    return false;
  }

  void send() {
    if (!socket_.is_open()) return;
    if (unsent_.empty()) unsent_ = frame_ = outbox_->try_pop().value_or("");
    if (!unsent_.empty()) {
      socket_.async_write_some(asio::buffer(unsent_),
                               [self = shared_from_this()](const error_code& error, std::size_t size) {
                                 self->unsent_.remove_prefix(size);
                                 error ? self->hang_up() : self->send();
                               });
    } else if (outbox_->is_spent()) {
      hang_up();
    } else {
      timer_.expires_after(std::exchange(look_, std::min(look_ + look_ / 4, kLastLook)));
      timer_.async_wait([self = shared_from_this()](const error_code&) { self->send(); });
    }
  }

  void hang_up() {
    if (!socket_.is_open()) return;
    error_code ignored;
    socket_.close(ignored);
    timer_.cancel();
    outbox_->close();
    if (requests_ > 0) handler_(outbox_, {.kind = ControlRequest::Kind::detach});
  }

  Local::socket socket_;
  asio::steady_timer timer_;
  const ControlServer::Handler& handler_;
  int& clients_;
  const std::shared_ptr<Outbox> outbox_ = std::make_shared<Outbox>();
  FrameSplitter splitter_;
  char buffer_[4096];
  int requests_ = 0;
  std::string frame_;
  std::string_view unsent_;
  std::chrono::microseconds look_ = kFirstLook;
};

bool is_trusted(Local::socket& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == geteuid() || peer.uid == 0);
}

class Listener {
 public:
  // Clients remove a socket that refuses them, so it gets its name only once it listens.
  Listener(const std::string& path, ControlServer::Handler handler)
      : handler_(std::move(handler)), acceptor_(io_, Local::endpoint(path + '~')), pause_(io_) {
    close_on_exec(acceptor_);
    std::filesystem::rename(path + '~', path);
  }

  void run() {
    accept();
    io_.run();
  }

 private:
  void accept() {
    acceptor_.async_accept([this](const error_code& error, Local::socket socket) {
      if (!error && clients_ < kMostClients && is_trusted(socket)) {
        std::make_shared<Connection>(std::move(socket), handler_, clients_)->serve();
      }
      // An error such as running out of descriptors would come again at once.
      pause_.expires_after(error ? kLastLook : std::chrono::microseconds(0));
      pause_.async_wait([this](const error_code&) { accept(); });
    });
  }

  ControlServer::Handler handler_;
  int clients_ = 0;
  asio::io_context io_{1};
  Local::acceptor acceptor_;
  asio::steady_timer pause_;
};

}  // namespace

ControlServer::ControlServer(const std::string& folder, Handler handler) {
  ensure_private_directory(folder);
  path_ = std::filesystem::absolute(folder) /
          fmt::format("{}{}-{:08x}{}", kAgentSocketPrefix, getpid(),
                      static_cast<std::uint32_t>(mix(epoch_ns(), steady_ns())), kAgentSocketSuffix);
  const auto listening = std::make_shared<std::promise<std::string>>();
  std::future<std::string> failure = listening->get_future();
  start_thread("lightgap-listen", [path = path_, handler = std::move(handler), listening] {
    keep_descriptors_private();
    std::optional<Listener> listener;
    try {
      listener.emplace(path, handler);
    } catch (const std::exception& error) {
      return listening->set_value(error.what());
    }
    listening->set_value("");
    listener->run();
  });
  if (const std::string cause = failure.get(); !cause.empty()) {
    throw Error(fmt::format(
        "cannot listen at {}: {}. Set LIGHTGAP_RUNTIME_DIR to a short path that this user can write.", path_,
        cause));
  }
}

void ControlServer::remove_socket() const noexcept { unlink(path_.c_str()); }

}  // namespace lightgap::agent
