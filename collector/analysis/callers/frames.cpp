#include "collector/analysis/callers/frames.hpp"

#include <utility>

#include "schema/inductor_files.hpp"

namespace lightgap::analysis {
namespace {

// In order of preference.
enum class Owner { user, library, framework };

constexpr std::string_view kNameOfExecutedText = "<string>";

bool has_part(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string_view base_name(std::string_view file) { return file.substr(file.rfind('/') + 1); }

// The path below site-packages. PyTorch's profiler writes every path so. Empty for other paths.
std::string_view import_path(std::string_view file) {
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/", "/pytorch/"}) {
    const std::size_t at = file.rfind(folder);
    if (at != std::string_view::npos) return file.substr(at + folder.size());
  }
  return file.starts_with('/') ? "" : file;
}

// pip installs a command as a script with no extension.
bool is_installed_command(std::string_view file) {
  return !has_part(base_name(file), ".") && file.substr(0, file.rfind('/') + 1).ends_with("bin/");
}

bool is_installed(std::string_view file) {
  return has_part(file, "/site-packages/") || has_part(file, "/dist-packages/");
}

struct Path {
  FrameOrigin origin;
  Owner callers_owner = Owner::framework;
  Owner innermost_owner = Owner::user;
  bool began_with_text = false;  // As `python -c` does.
  bool is_empty = true;
};

Owner owner_of(const CallFrame& frame, const Path& outer) {
  if (frame.file == kNameOfExecutedText) {
    // Triton and Inductor make their launchers with exec().
    if (frame.name == "launcher" || frame.name == "dynamic_func") return Owner::framework;
    return outer.began_with_text ? Owner::user : outer.innermost_owner;
  }
  if (is_frameworks(frame.file) || is_installed_command(frame.file)) return Owner::framework;
  return is_installed(frame.file) ? Owner::library : Owner::user;
}

}  // namespace

bool is_frameworks(std::string_view file) {
  for (const std::string_view made_up : {"<frozen ", "<eval_with_key>", "<built-in", "<torch_"}) {
    if (file.starts_with(made_up)) return true;
  }
  const std::string_view path = import_path(file);
  for (const std::string_view package :
       {"torch/", "triton/", "functorch/", "lightgap/", "multiprocessing/", "concurrent/futures/", "asyncio/",
        "contextlib.py", "functools.py", "runpy.py", "threading.py"}) {
    if (path.starts_with(package)) return true;
  }
  const bool is_standard =
      !is_installed(file) && (has_part(file, "/lib/python3") || has_part(file, "/lib64/python3"));
  return file.empty() || is_standard || is_inductors_file(file);
}

std::vector<FrameOrigin> origins_of(const std::vector<CallFrame>& frames) {
  std::vector<Path> paths(frames.size());
  for (std::size_t index = 1; index < frames.size(); ++index) {
    const CallFrame& frame = frames[index];
    Path path = paths[frame.parent];
    path.origin.backward = path.origin.backward || frame.backward;
    if (frame.kind == CallFrame::Kind::python) {
      // multiprocessing starts a worker with `python -c`, which is none of the user's code.
      if (frame.name == "spawn_main" && frames[frame.parent].file == kNameOfExecutedText)
        path = {.innermost_owner = Owner::framework, .is_empty = false};
      if (std::exchange(path.is_empty, false)) path.began_with_text = frame.file == kNameOfExecutedText;
      path.innermost_owner = owner_of(frame, path);
      // A backward pass keeps the caller of its forward one.
      const bool is_settled = path.origin.backward && path.origin.caller != 0;
      if (!is_settled && path.innermost_owner != Owner::framework &&
          path.innermost_owner <= path.callers_owner) {
        path.origin.caller = index;
        path.callers_owner = path.innermost_owner;
      }
      if (is_inductors_file(frame.file)) path.origin.generated = index;
      // Compiled code stands for the frames that were traced. Those of a backward pass are its forward one's.
      if (const Path& traced = paths[frame.compiled_from];
          traced.origin.caller != 0 && traced.callers_owner <= path.callers_owner) {
        path.origin.caller = traced.origin.caller;
        path.callers_owner = traced.callers_owner;
      }
    }
    paths[index] = path;
  }
  std::vector<FrameOrigin> origins;
  for (const Path& path : paths) origins.push_back(path.origin);
  return origins;
}

}  // namespace lightgap::analysis
