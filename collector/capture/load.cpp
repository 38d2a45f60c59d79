#include "collector/capture/load.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <set>
#include <utility>

#include "collector/capture/merger.hpp"
#include "collector/import/import.hpp"
#include "collector/import/limits.hpp"
#include "schema/error.hpp"
#include "schema/frame.hpp"

namespace lightgap {
namespace {

constexpr std::size_t kBlockBytes = 1U << 20U;

// Passes on one capture's frames, keeping whatever can be read.
class CaptureReader {
 public:
  CaptureReader(std::string name, const FrameSink& sink) : name_(std::move(name)), sink_(sink) {}

  // `next_block` returns nothing at the end. Throws Error if not one frame can be read.
  void read(const std::function<std::string_view()>& next_block) {
    std::string problem;
    try {
      for (std::string_view block; !(block = next_block()).empty();) take(block);
      if (splitter_.pending_bytes() > 0) problem = "its last frame is cut short";
    } catch (const Error& error) {
      problem = error.what();
    }
    if (frames_ == 0) {
      const std::string& cause = damage_.empty() ? problem : damage_;
      throw Error(fmt::format("{} holds no readable recording: {}. Copy or record it again if it is damaged.",
                              name_, cause.empty() ? "it is empty" : cause));
    }
    if (!damage_.empty())
      sink_.add_loss(
          {"capture-damaged", fmt::format("In {}, {}. The frames around it were read.", name_, damage_)});
    if (!problem.empty()) {
      sink_.add_loss(
          {"capture-cut-short", fmt::format("{} was read up to byte {}: {}.", name_, bytes_, problem)});
    }
  }

 private:
  void take(std::string_view block) {
    splitter_.append(block);
    while (const auto frame = splitter_.next()) {
      bytes_ += frame->size();
      try {
        sink_.add_frame(*frame);
        ++frames_;
      } catch (const Error& error) {
        if (damage_.empty()) damage_ = error.what();
      }
    }
  }

  std::string name_;
  const FrameSink& sink_;
  FrameSplitter splitter_;
  std::uint64_t frames_ = 0;
  std::uint64_t bytes_ = 0;
  std::string damage_;
};

std::ifstream open_input(const std::string& path) {
  std::error_code unreadable;
  if (std::filesystem::is_directory(path, unreadable)) {
    throw Error(fmt::format("{0} is a folder. Name the files in it, as in {0}/*.lgap.", path));
  }
  std::ifstream file(path, std::ios::binary);
  if (file) return file;
  const std::string cause = std::strerror(errno);
  const bool lacks_extension = std::filesystem::exists(path + ".lgap", unreadable);
  throw Error(fmt::format(
      "cannot open {}: {}. {}", path, cause,
      lacks_extension ? fmt::format("Did you mean {}.lgap?", path) : "Check the name and its permissions."));
}

FrameSink sink_into(ProfileBuilder& builder) {
  return {[&builder](std::string_view frame) { builder.add_frame(frame); },
          [&builder](const Note& loss) { builder.add_loss(loss); }};
}

Profile merge(std::vector<Profile> parts) {
  if (parts.size() == 1) return std::move(parts.front());
  ProfileMerger merger;
  // Captures come first, so simulated figures are never labelled as anything else.
  merger.profile().source = parts.front().source;
  if (parts.front().source != parts.back().source) {
    merger.add_note({"mixed-sources", "This report merges lightgap's own captures with exported results."});
  }
  for (Profile& part : parts) merger.add_profile(std::move(part));
  return std::move(merger.profile());
}

}  // namespace

// The file is read in one go, so that a pipe will do.
bool read_if_capture(const std::string& path, const FrameSink& sink, std::string* piped) {
  std::ifstream file = open_input(path);
  std::string block(kBlockBytes, '\0');
  const auto next_block = [&] {
    file.read(block.data(), static_cast<std::streamsize>(block.size()));
    return std::string_view(block.data(), static_cast<std::size_t>(file.gcount()));
  };
  std::string_view first = next_block();
  if (!first.starts_with(kFrameMagic) && !(first.size() < kFrameMagic.size() && path.ends_with(".lgap"))) {
    if (piped == nullptr || std::filesystem::is_regular_file(path)) return false;
    for (; !first.empty() && piped->size() <= importing::kLargestExportBytes; first = next_block())
      piped->append(first);
    return false;
  }
  CaptureReader(path, sink).read([&] { return first.empty() ? next_block() : std::exchange(first, {}); });
  return true;
}

Profile load_files(std::span<const std::string> paths, const LoadOptions& options) {
  if (paths.empty()) throw Error("no file was given. Name a capture or an exported CSV file.");
  ProfileBuilder builder(options);
  bool has_capture = false;
  std::vector<Profile> parts;
  std::set<std::filesystem::path> imported;
  for (const std::string& name : paths) {
    const std::string path = name == "-" ? "/dev/stdin" : name;
    std::string piped;
    if (read_if_capture(path, sink_into(builder), &piped)) {
      has_capture = true;
    } else if (!std::filesystem::is_regular_file(path)) {
      parts.push_back(import_text(path, std::move(piped)));
    } else if (imported.insert(std::filesystem::canonical(path)).second) {
      parts.push_back(import_file(path));
    }
  }
  if (has_capture) parts.insert(parts.begin(), builder.build());
  return merge(std::move(parts));
}

Profile load_capture(std::string_view bytes, const LoadOptions& options) {
  ProfileBuilder builder(options);
  CaptureReader("the capture", sink_into(builder)).read([&bytes] {
    const std::string_view block = bytes.substr(0, kBlockBytes);
    bytes.remove_prefix(block.size());
    return block;
  });
  return builder.build();
}

}  // namespace lightgap
