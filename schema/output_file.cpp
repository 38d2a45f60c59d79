#include "schema/output_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "schema/paths.hpp"

namespace lightgap {

std::string checked_output(std::string_view name, bool overwrite, std::string_view extension) {
  namespace fs = std::filesystem;
  if (name.ends_with('/')) throw Error(fmt::format("{} is a folder. Name a file.", name));
  std::string path = expand_output_name(name, extension);
  std::error_code unreadable;
  const fs::file_status status = fs::status(path, unreadable);
  if (fs::is_directory(status)) throw Error(fmt::format("{} is a folder. Name a file.", path));
  // Writing to a device or a pipe, such as /dev/stdout, replaces nothing.
  if (fs::is_regular_file(status) && !overwrite && !path.starts_with("/dev/")) {
    throw Error(
        fmt::format("{} exists. Add -f to replace it (--force-overwrite), or choose another name.", path));
  }
  const fs::path target = fs::exists(status) ? fs::path(path) : fs::absolute(path).parent_path() / ".";
  if (access(target.c_str(), W_OK) != 0) throw cannot_write(path, errno);
  return path;
}

// With stdio, because the agent calls this, and keeps iostreams out of its host.
void write_file(const std::string& path, std::string_view content) {
  std::FILE* file = std::fopen(path.c_str(), "wbe");
  if (file == nullptr) throw cannot_write(path, errno);
  const bool written = std::fwrite(content.data(), 1, content.size(), file) == content.size();
  if (std::fclose(file) != 0 || !written) throw cannot_write(path, errno);
}

Error cannot_write(std::string_view what, int error) {
  return Error(
      fmt::format("cannot write {}: {}. Choose a place that exists, has room and that you may write to.",
                  what, std::strerror(error)));
}

}  // namespace lightgap
