#pragma once

// Counts which frames launch straight after which, so that a run of small operators can be told from the same
// operators with a matrix product between them.

#include <array>
#include <vector>

#include "collector/build/observer.hpp"

namespace lightgap {

class SuccessionObserver final : public Observer {
 public:
  explicit SuccessionObserver(const ProcessRecord& record) : record_(record) {}

  std::unique_ptr<Observer> copy() const override { return std::make_unique<SuccessionObserver>(*this); }
  void on_operations(std::span<const ObservedOperation> operations) override;
  void conclude(const ProcessRecord& record, ProfileIndices& indices, Profile& profile) override;

 private:
  // Of one frame: its first few different ones.
  using Successors = std::array<std::pair<events::Id, std::uint64_t>, 4>;

  void count(events::Id before, events::Id frame);

  const ProcessRecord& record_;
  std::vector<Successors> successors_;  // By frame.
  events::Id previous_ = 0;
};

}  // namespace lightgap
