#include "tools/cli/progress_line.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "tools/cli/output.hpp"

namespace lightgap::cli {
namespace {

constexpr std::chrono::milliseconds kRedrawAfter(200);

}  // namespace

ProgressLine::ProgressLine() : on_terminal_(is_interactive(STDERR_FILENO)) {}

ProgressLine::~ProgressLine() {
  if (width_ > 0) draw("\033[K");
}

void ProgressLine::update(const Progress& progress) {
  const auto now = std::chrono::steady_clock::now();
  if (!on_terminal_ || progress.measured == measured_ || now - drawn_at_ < kRedrawAfter) return;
  measured_ = progress.measured;
  drawn_at_ = now;
  const std::string text =
      fmt::format("lightgap: measured {} of {} launches", measured_, std::max(measured_, progress.launches));
  width_ = text.size();
  draw(text);
}

// Saves the cursor, goes to the right edge and back by the text's width, writes, and restores the cursor.
void ProgressLine::draw(std::string_view text) const {
  std::fputs(fmt::format("\0337\033[999C\033[{}D{}\0338", width_, text).c_str(), stderr);
}

}  // namespace lightgap::cli
