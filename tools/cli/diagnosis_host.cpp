#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "schema/error.hpp"
#include "schema/paths.hpp"
#include "schema/text.hpp"
#include "tools/cli/diagnosis.hpp"

namespace lightgap::cli {
namespace {

namespace fs = std::filesystem;
using enum Diagnosis::State;

// Programs that take a GPU's counters for as long as they run.
constexpr std::pair<std::string_view, const char*> kCounterUsers[] = {
    {"nv-hostengine", "DCGM"}, {"dcgm-exporter", "DCGM"}, {"ncu", "a profiler"}, {"nsys", "a profiler"}};

// What follows `key` on the first line of the file that starts with it. Empty if there is none.
std::string field_of(const fs::path& path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return std::string(trimmed(std::string_view(line).substr(key.size())));
  }
  return {};
}

Diagnosis diagnose_rivals() {
  std::vector<std::string> rivals;
  std::error_code unreadable;
  for (const fs::directory_entry& process : fs::directory_iterator("/proc", unreadable)) {
    const std::string name = field_of(process.path() / "comm");
    for (const auto& [program, kind] : kCounterUsers) {
      if (name == program)
        rivals.push_back(fmt::format("{} ({}, pid {})", kind, name, process.path().filename().native()));
    }
  }
  if (rivals.empty()) return {ok, "Other tools", "no DCGM or other profiler is visible from here"};
  return {limit, "Other tools", fmt::format("{} may hold the counters", fmt::join(rivals, ", ")),
          "If counters are busy, run 'dcgmi profile --pause' and later '--resume', or let the profiler end."};
}

Diagnosis diagnose_ptrace() {
  const std::string scope = field_of("/proc/sys/kernel/yama/ptrace_scope");
  const auto capabilities = std::strtoull(field_of("/proc/self/status", "CapEff:").c_str(), nullptr, 16);
  const bool capable = (capabilities >> CAP_SYS_PTRACE & 1U) != 0;
  if (scope.empty() || scope == "0" || (capable && scope != "3")) {
    return {ok, "ptrace", "the kernel's settings allow 'attach --inject'"};
  }
  return {
      limit, "ptrace", fmt::format("kernel.yama.ptrace_scope is {}, which denies 'attach --inject'", scope),
      fmt::format("Start programs with 'lightgap run --dormant', which needs no ptrace.{}",
                  scope == "3" ? "" : " Or inject as root; in a container, add the SYS_PTRACE capability.")};
}

Diagnosis diagnose_debugger() {
  const char* search_path = std::getenv("PATH");
  for (const std::string& folder : split(search_path == nullptr ? "" : search_path, ':')) {
    const std::string gdb = folder + "/gdb";
    if (access(gdb.c_str(), X_OK) == 0) return {ok, "Debugger", gdb};
  }
  return {limit, "Debugger", "gdb is not on the path, and 'attach --inject' needs it",
          "Install gdb, or start programs with 'lightgap run --dormant'."};
}

Diagnosis diagnose_runtime_folder() {
  constexpr std::size_t kRoomForSocketName = 40;
  const std::string folder = runtime_directory();
  if (folder.size() + kRoomForSocketName > sizeof(sockaddr_un::sun_path)) {
    return {problem, "Runtime folder", folder + " is too long a path for a socket",
            "Set LIGHTGAP_RUNTIME_DIR to a shorter one."};
  }
  try {
    ensure_private_directory(folder);
    return {ok, "Runtime folder", folder};
  } catch (const Error& error) {
    return {problem, "Runtime folder", "agents cannot put their sockets there", error.what()};
  }
}

}  // namespace

std::vector<Diagnosis> diagnose_host() {
  return {diagnose_rivals(), diagnose_ptrace(), diagnose_debugger(), diagnose_runtime_folder()};
}

bool counters_are_restricted() {
  return field_of("/proc/driver/nvidia/params", "RmProfilingAdminOnly:") == "1";
}

}  // namespace lightgap::cli
