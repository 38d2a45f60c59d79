#include "agent/nvtx/range_stack.hpp"

#include <sched.h>

#include "agent/support/hash.hpp"

namespace lightgap::agent {
namespace {

constexpr int kUnknownLevel = -2;  // NVTX_NO_PUSH_POP_TRACKING
constexpr int kNothingToPop = -1;

}  // namespace

// Contended only under --nvtx-push-pop-scope process, while another thread copies this stack.
class RangeStack::Lock {
 public:
  explicit Lock(const RangeStack& stack) : locked_(stack.locked_) {
    while (locked_.exchange(true, std::memory_order_acquire)) sched_yield();
  }
  ~Lock() { locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool>& locked_;
};

std::string_view kept_part_of(std::string_view name) noexcept {
  if (name.size() > limits::kRangeNameBytes) name.remove_suffix(name.size() - limits::kRangeNameBytes);
  const std::size_t comma = name.find(',');
  if (comma == std::string_view::npos) return name;
  const std::string_view rest = name.substr(comma);
  return rest.starts_with(", seq = ") || rest.starts_with(", op_id = ") ? name.substr(0, comma) : name;
}

std::uint32_t RangeStack::end_of(Domain domain) const noexcept {
  std::uint32_t end = depth_;
  while (end > 0 && frames_[end - 1].domain != domain) --end;
  return end;
}

void RangeStack::link(std::uint32_t index) noexcept {
  frames_[index].path_hash = mix(index == 0 ? 0 : frames_[index - 1].path_hash, frames_[index].own_hash);
}

int RangeStack::push(Domain domain, std::string_view name) noexcept {
  if (depth_ == frames_.size()) {
    ++past_limit_;
    return kUnknownLevel;
  }
  name = kept_part_of(name);
  const std::uint32_t below = end_of(domain);
  Frame& frame = frames_[depth_];
  const Lock lock(*this);
  frame.domain = domain;
  frame.own_hash = hash_of(name) + bits_of(domain);
  frame.level = below == 0 ? 0 : frames_[below - 1].level + 1;
  frame.length = static_cast<std::uint32_t>(name.copy(frame.name, name.size()));
  link(depth_++);
  hash_.store(frame.path_hash, std::memory_order_relaxed);
  return frame.level;
}

int RangeStack::pop(Domain domain) noexcept {
  if (past_limit_ > 0) {
    --past_limit_;
    return kUnknownLevel;
  }
  const std::uint32_t end = end_of(domain);
  if (end == 0) return kNothingToPop;
  const int level = frames_[end - 1].level;
  const Lock lock(*this);
  --depth_;
  for (std::uint32_t index = end - 1; index < depth_; ++index) {
    frames_[index] = frames_[index + 1];
    link(index);
  }
  unchanged_ = std::min(unchanged_, end - 1);
  hash_.store(depth_ == 0 ? 0 : frames_[depth_ - 1].path_hash, std::memory_order_relaxed);
  return level;
}

void RangeStack::clear() noexcept {
  const Lock lock(*this);
  depth_ = unchanged_ = 0;
  past_limit_ = 0;
  hash_ = 0;
}

void RangeStack::append_to(std::vector<OpenRange>& ranges) const {
  const Lock lock(*this);
  for (const Frame& frame : std::span(frames_.data(), depth_)) {
    ranges.push_back(
        {std::string(frame.name, frame.length), frame.domain != nullptr ? *frame.domain : "", false});
  }
}

}  // namespace lightgap::agent
