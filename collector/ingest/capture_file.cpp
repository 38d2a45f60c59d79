#include "collector/ingest/capture_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <tuple>

#include "schema/error.hpp"

namespace lightgap {

CaptureFile::CaptureFile(std::string path, bool overwrite) : path_(std::move(path)) {
  constexpr mode_t kReadWrite = 0666;
  file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, kReadWrite));
  created_ = file_.is_open();
  if (!created_ && errno == EEXIST && overwrite)
    file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file_.is_open()) {
    throw Error(fmt::format(
        "cannot write {}: {}. {}", path_, std::strerror(errno),
        errno == EEXIST ? "Add -f to replace it, or choose another name." : "Choose another place."));
  }
}

CaptureFile::~CaptureFile() {
  if (created_ && size_ == 0) unlink(path_.c_str());
}

void CaptureFile::append(std::string_view frame) {
  // Truncating fails on a pipe or a device, where there is nothing to cut.
  if (size_ == 0) std::ignore = ftruncate(file_.get(), 0);
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t written = write(file_.get(), rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR) {
      const std::string cause = std::strerror(errno);
      std::ignore = ftruncate(file_.get(), static_cast<off_t>(size_));
      throw Error(fmt::format("cannot write {}: {}", path_, cause));
    }
  }
  size_ += frame.size();
}

}  // namespace lightgap
