#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "collector/model/profile.hpp"

namespace lightgap {

// Works out when one GPU was busy and idle, from one process's operations in nearly sorted order.
class Timeline {
 public:
  // A site's place in this timeline, which is charged with the idle time before its operations.
  using Account = std::uint32_t;

  // Stands for the time during which measuring held the program. That is not the program's idleness.
  static constexpr Account kPause = -1;

  struct Summary {
    std::uint64_t first_ns = 0;
    std::uint64_t last_ns = 0;
    std::uint64_t busy_ns = 0;
    std::uint64_t idle_ns = 0;
  };

  Account account_of(std::uint32_t site);

  void add(std::uint64_t start_ns, std::uint64_t duration_ns, Account account) {
    intervals_.emplace_back() = {start_ns, std::max(start_ns, start_ns + duration_ns), account};
  }

  // Sorts what was added in among what still waits, and sweeps all but the newest.
  void end_batch();

  // Sweeps everything. Later additions are still counted, though less exactly if they are older.
  void finish();

  const Summary& summary() const { return summary_; }
  void add_idle_time_to(std::unordered_map<std::uint32_t, std::uint64_t>& by_site) const;

 private:
  struct Interval {
    std::uint64_t start_ns;
    std::uint64_t end_ns;
    Account account;
  };

  void sweep_down_to(std::size_t remaining);
  void sweep(const Interval& interval);

  std::unordered_map<std::uint32_t, Account> accounts_;  // By site.
  std::vector<std::uint64_t> idle_ns_;                   // By account.
  std::vector<Interval> intervals_;  // Those that were swept, those that are sorted, and the new batch.
  std::size_t swept_ = 0;
  std::size_t sorted_ = 0;
  bool started_ = false;
  std::uint64_t latest_start_ns_ = 0;
  std::uint64_t covered_until_ns_ = 0;  // By an operation or a pause.
  std::uint64_t unclaimed_idle_ns_ = 0;
  Summary summary_;
};

// Sets span_ns and busy_ns from the timelines of all the processes and windows that used one GPU.
void combine_timelines(std::span<const Timeline::Summary> summaries, Activity& activity);

}  // namespace lightgap
