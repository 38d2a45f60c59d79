#include "collector/ingest/agent_directory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "collector/capture/stream_reader.hpp"
#include "schema/error.hpp"
#include "schema/frame.hpp"
#include "schema/paths.hpp"

namespace lightgap {
namespace {

struct Question {
  std::optional<FrameSocket> connection;  // Open while the answer is awaited.
  AgentStatus status;
  bool hung_up = false;
};

void read_status(wire::Message::Reader message, AgentStatus& status) {
  if (!message.isReply() || !message.getReply().isStatus()) return;
  const auto in = message.getReply().getStatus();
  status.process = read_process(in.getProcess());
  if (status.pid == 0) status.pid = static_cast<pid_t>(status.process.pid);
  for (const auto device : in.getDevices()) status.devices.push_back(read_device(device));
  status.state = view(in.getState());
}

void receive_answer(Question& question) {
  bool open = false;
  try {
    open = question.connection->receive([&](std::string_view frame) {
      decode_frame(frame, [&](wire::Message::Reader message) { read_status(message, question.status); });
    });
    question.hung_up = !open;
  } catch (const Error&) {
    // An answer that cannot be read leaves the agent listed as unresponsive.
  }
  if (!open || question.status.state != kUnresponsive) question.connection.reset();
}

void await_answers(std::vector<Question>& questions, std::chrono::milliseconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  const auto is_open = [](const Question& question) { return question.connection.has_value(); };
  while (std::any_of(questions.begin(), questions.end(), is_open) && time_until(deadline).count() > 0) {
    std::vector<int> descriptors;
    for (const Question& question : questions)
      descriptors.push_back(is_open(question) ? question.connection->descriptor() : -1);
    const std::vector<bool> readable = wait_readable(descriptors, time_until(deadline));
    for (std::size_t index = 0; index < questions.size(); ++index) {
      if (readable[index]) receive_answer(questions[index]);
    }
  }
}

pid_t parent_of(pid_t pid) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("PPid:")) return std::stoi(line.substr(line.find(':') + 1));
  }
  return 0;
}

}  // namespace

std::vector<std::string> agent_sockets(const std::string& directory) {
  std::error_code error;
  const std::filesystem::directory_iterator entries(directory, error);
  if (error && error != std::errc::no_such_file_or_directory) {
    throw Error(
        fmt::format("cannot list {}: {}. Run as the user who owns it, or set LIGHTGAP_RUNTIME_DIR as the "
                    "program has it.",
                    directory, error.message()));
  }
  std::vector<std::string> sockets;
  for (const auto& entry : entries) {
    const std::string name = entry.path().filename();
    const bool named = name.starts_with(kAgentSocketPrefix) && name.ends_with(kAgentSocketSuffix);
    if (named && is_socket(entry.symlink_status(error))) sockets.push_back(entry.path());
  }
  return sockets;
}

std::optional<FrameSocket> connect_to_agent(const std::string& socket) {
  Descriptor descriptor = connect_to(socket);
  if (!descriptor.is_open()) {
    if (errno == ECONNREFUSED) unlink(socket.c_str());
    return std::nullopt;
  }
  FrameSocket connection(std::move(descriptor));
  if (geteuid() != 0 && connection.peer_user() != geteuid()) return std::nullopt;
  return connection;
}

std::vector<AgentStatus> ask_agents(std::span<const std::string> sockets, std::chrono::milliseconds timeout) {
  const std::string request =
      encode_frame([](wire::Message::Builder message) { message.initRequest().setStatus(); });
  std::vector<Question> questions;
  for (const std::string& socket : sockets) {
    std::optional<FrameSocket> connection = connect_to_agent(socket);
    if (!connection || !connection->send(request)) continue;
    AgentStatus status{.socket = socket, .pid = connection->peer_pid(), .state = std::string(kUnresponsive)};
    questions.push_back({std::move(connection), std::move(status)});
  }
  await_answers(questions, timeout);

  std::vector<AgentStatus> agents;
  for (Question& question : questions) {
    if (!question.hung_up) agents.push_back(std::move(question.status));
  }
  std::sort(agents.begin(), agents.end(),
            [](const auto& left, const auto& right) { return left.pid < right.pid; });
  return agents;
}

bool descends_from(pid_t pid, pid_t ancestor) {
  while (pid > 0 && pid != ancestor) pid = parent_of(pid);
  return pid > 0;
}

}  // namespace lightgap
