#include "tools/cli/output.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "collector/report/safe_text.hpp"
#include "schema/error.hpp"
#include "schema/paths.hpp"

namespace lightgap::cli {
namespace {

Error cannot_write(std::string_view what, int error) {
  return Error(
      fmt::format("cannot write {}: {}. Choose a place that exists, has room and that you may write to.",
                  what, std::strerror(error)));
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

void tell(std::string_view message) {
  std::string text = "lightgap: ";
  std::istringstream lines{std::string(message)};
  for (std::string line; std::getline(lines, line);) text += reporting::printable(line) + '\n';
  std::fputs(text.c_str(), stderr);
}

void print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    if (errno != EPIPE) throw cannot_write("standard output", errno);
  }
}

std::string checked_output(std::string_view name, bool overwrite, std::string_view extension) {
  namespace fs = std::filesystem;
  std::string path = expand_output_name(name, extension);
  std::error_code unreadable;
  const fs::file_status status = fs::status(path, unreadable);
  if (fs::is_directory(status)) throw Error(fmt::format("{} is a folder. Name a file.", path));
  // Writing to a device or a pipe, such as /dev/stdout, replaces nothing.
  if (fs::is_regular_file(status) && !overwrite && !path.starts_with("/dev/")) {
    throw Error(fmt::format("{} exists. Add -f to replace it, or choose another name.", path));
  }
  const fs::path target = fs::exists(status) ? fs::path(path) : fs::absolute(path).parent_path() / ".";
  if (access(target.c_str(), W_OK) != 0) throw cannot_write(path, errno);
  return path;
}

void write_file(const std::string& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  if (!file) throw cannot_write(path, errno);
}

bool is_interactive(int descriptor) {
  if (isatty(descriptor) == 0 || variable("TERM") == "dumb") return false;
  const pid_t foreground = tcgetpgrp(descriptor);
  return foreground <= 0 || foreground == getpgrp();
}

RenderOptions terminal_options(int descriptor) {
  RenderOptions options;
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) return options;
  if (size.ws_col > 0) options.columns = size.ws_col;
  options.colour = variable("NO_COLOR").empty() && variable("TERM") != "dumb";
  return options;
}

}  // namespace lightgap::cli
