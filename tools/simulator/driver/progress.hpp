#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tools/simulator/scenario.hpp"
#include "tools/simulator/system.hpp"

namespace lightgap::simulator {

// What must still happen before some queued work is complete. Nearly always nothing, since kernels
// take no wall time; the file can make one wait for the clock or for a later launch.
class Progress {
 public:
  // Queues `kernel`, whose launch has been counted already.
  void add(const Kernel& kernel) {
    if (kernel.takes_ns != 0) {
      not_before_ns_ = std::max(not_before_ns_, wall_clock_ns()) + kernel.takes_ns;
    }
    if (kernel.completes_after == &kernel) {
      // A collective that names itself completes in pairs, like two ranks in one process.
      add({&kernel, kernel.launches + kernel.launches % 2});
    } else if (kernel.completes_after != nullptr) {
      add({&kernel, kernel.completes_after->launches + 1});
    }
  }

  void wait_for(const Progress& earlier) {
    not_before_ns_ = std::max(not_before_ns_, earlier.not_before_ns_);
    for (const Collective& collective : earlier.collectives_) {
      add(collective);
    }
  }

  // A collective that no amount of waiting can complete, or null.
  [[nodiscard]] const Kernel* blocker() const {
    for (const auto& [kernel, release_launches] : collectives_) {
      if (kernel->completes_after->launches < release_launches) {
        return kernel;
      }
    }
    return nullptr;
  }

  [[nodiscard]] std::uint64_t remaining_ns() const {
    return not_before_ns_ == 0 ? 0 : not_before_ns_ - std::min(not_before_ns_, wall_clock_ns());
  }

  [[nodiscard]] bool complete() const { return blocker() == nullptr && remaining_ns() == 0; }

 private:
  struct Collective {
    const Kernel* kernel;
    std::uint64_t release_launches;
  };

  void add(Collective collective) {
    for (Collective& known : collectives_) {
      if (known.kernel == collective.kernel) {
        known.release_launches = std::max(known.release_launches, collective.release_launches);
        return;
      }
    }
    collectives_.push_back(collective);
  }

  std::uint64_t not_before_ns_ = 0;
  std::vector<Collective> collectives_;
};

}  // namespace lightgap::simulator
