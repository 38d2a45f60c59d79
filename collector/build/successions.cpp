#include "collector/build/successions.hpp"

#include <utility>

#include "schema/limits.hpp"

namespace lightgap {

void SuccessionObserver::on_operations(std::span<const ObservedOperation> operations) {
  if (record_.frames.empty()) return;
  events::Id before = previous_;
  for (const ObservedOperation& seen : operations) {
    const events::Id frame = seen.site.context;
    if (frame != 0 && before != 0 && before <= limits::kCallFrames) count(before, frame);
    before = frame;
  }
  previous_ = before;
}

void SuccessionObserver::count(events::Id before, events::Id frame) {
  if (before >= successors_.size()) successors_.resize(before + 1);
  for (auto& [next, count] : successors_[before]) {
    if (count != 0 && next != frame) continue;
    next = frame;
    ++count;
    return;
  }
}

void SuccessionObserver::conclude(const ProcessRecord&, ProfileIndices& indices, Profile& profile) {
  for (events::Id frame = 0; frame < successors_.size(); ++frame) {
    for (const auto& [next, count] : successors_[frame]) {
      if (count != 0) profile.successions.push_back({indices.context(frame), indices.context(next), count});
    }
  }
}

}  // namespace lightgap
