#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <unordered_map>

#include "collector/model/profile.hpp"

namespace lightgap {

// Works out when one GPU was busy and idle, from one process's operations in nearly sorted order.
class Timeline {
 public:
  // Stands for the time during which measuring held the program. That is not the program's idleness.
  static constexpr std::uint32_t kPause = 0;

  struct Interval {
    std::uint64_t start_ns;
    std::uint64_t end_ns;
    std::uint32_t site;
  };

  struct Summary {
    std::uint64_t first_ns = 0;
    std::uint64_t last_ns = 0;
    std::uint64_t busy_ns = 0;
    std::uint64_t idle_ns = 0;
    std::unordered_map<std::uint32_t, std::uint64_t> idle_before_site;
  };

  void add(const Interval& interval) { waiting_.push_back(interval); }

  // Sorts what was added in among what still waits, and sweeps all but the newest.
  void end_batch();

  // Sweeps everything. Later additions are still counted, though less exactly if they are older.
  void finish();

  const Summary& summary() const { return summary_; }

 private:
  void sweep_down_to(std::size_t remaining);
  void sweep(const Interval& interval);

  std::deque<Interval> waiting_;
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
