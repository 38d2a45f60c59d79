#include "tools/cli/installation.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "schema/error.hpp"

namespace lightgap::cli {

std::string installed_path(std::string_view relative) {
  const auto path = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / relative;
  if (!std::filesystem::exists(path)) {
    throw Error(
        fmt::format("{} is missing. Keep lightgap's bin and lib folders side by side, or install it again.",
                    path.string()));
  }
  return path;
}

}  // namespace lightgap::cli
