#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "agent/support/clock.hpp"

namespace lightgap::agent {

// How many records CUPTI may put in each activity buffer. A flush keeps back a buffer that holds an
// unfinished kernel, and on a busy GPU the one being filled always does. So times arrive only as
// buffers fill, and each is sized to fill about as often as the agent flushes.
class BufferPace {
 public:
  static constexpr std::size_t kAsManyAsFit = 0;

  // Threads may race here, which costs one buffer the wrong size.
  std::size_t records_for_buffer(std::uint64_t now_ns) noexcept {
    const std::uint64_t took_ns = now_ns - last_lent_ns_.exchange(now_ns);
    // A burst of launches says little about the pace after it, so the size at most doubles.
    const std::size_t fitting = records_ * kFillNs / std::max(took_ns, kFillNs / 2);
    const std::size_t records = std::clamp(fitting, kFewest, kMost);
    records_ = records;
    return records == kMost ? kAsManyAsFit : records;
  }

 private:
  static constexpr std::uint64_t kFillNs = 200 * kMillisecond;
  static constexpr std::size_t kFewest = 64;
  static constexpr std::size_t kMost = 16384;

  std::atomic<std::uint64_t> last_lent_ns_ = 0;
  std::atomic<std::size_t> records_ = kFewest;
};

}  // namespace lightgap::agent
