#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "collector/ingest/descriptor.hpp"

namespace lightgap {

// Appends frames with no buffering, so that a kill loses none that arrived.
class CaptureFile {
 public:
  // Throws Error. What the file holds stays until the first append, and a file that was created here is
  // removed if there never is one: a program that fails to start costs no earlier capture.
  CaptureFile(std::string path, bool overwrite);
  ~CaptureFile();

  // Throws Error, having cut the file back to its last whole frame.
  void append(std::string_view frame);

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  Descriptor file_;
  bool created_ = false;
  std::uint64_t size_ = 0;
};

}  // namespace lightgap
