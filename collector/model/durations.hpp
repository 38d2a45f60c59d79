#pragma once

#include <cstdint>
#include <vector>

namespace lightgap {

// The distribution of a kernel's durations, in bounded memory. Count, total, minimum and maximum are
// exact. Quantiles are exact for few launches, and for many they are within 0.4%.
class Durations {
 public:
  void add(std::uint64_t nanoseconds);
  void merge(const Durations& other);

  std::uint64_t count() const { return count_; }
  std::uint64_t total() const { return total_; }

  // `fraction` is 0 for the minimum, 0.5 for the median and 1 for the maximum. Needs count() > 0.
  double quantile(double fraction) const;

 private:
  std::uint64_t count_ = 0;
  std::uint64_t total_ = 0;
};

}  // namespace lightgap
