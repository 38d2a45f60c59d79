#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace lightgap {

// The distribution of a kernel's durations, in bounded memory. Count, total, minimum and maximum are
// exact. Quantiles are exact for up to 256 different durations, and for more they are within 0.4%.
class Durations {
 public:
  void add(std::uint64_t nanoseconds, std::uint64_t times = 1);
  void merge(const Durations& other);

  std::uint64_t count() const { return count_; }
  std::uint64_t total() const { return total_; }

  // `fraction` is 0 for the minimum, 0.5 for the median and 1 for the maximum. Needs count() > 0.
  double quantile(double fraction) const;

 private:
  struct Bin {
    std::uint64_t nanoseconds;
    std::uint64_t count;
  };

  void add_to_bin(std::uint64_t nanoseconds, std::uint64_t times);
  void start_rounding();
  double at_rank(std::uint64_t rank) const;

  std::vector<Bin> bins_;  // In rising order.
  bool rounded_ = false;
  std::uint64_t count_ = 0;
  std::uint64_t total_ = 0;
  std::uint64_t minimum_ = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t maximum_ = 0;
};

}  // namespace lightgap
