#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

namespace lightgap {

// Launches by their duration, coarsely: a band is a quarter of a doubling. Its count and total are exact.
class DurationBands {
 public:
  struct Band {
    int index = 0;
    std::uint64_t launches = 0;
    double total_ns = 0;

    double mean_ns() const { return total_ns / static_cast<double>(launches); }
  };

  void add(double nanoseconds, std::uint64_t times = 1) {
    if (times == 0) return;
    // The exponent and the two leading bits of the fraction.
    const auto index = static_cast<int>(std::bit_cast<std::uint64_t>(std::abs(nanoseconds)) >> 50U);
    // Most kernels' bands adjoin, and a search would mispredict a branch at every launch.
    const auto place = static_cast<std::size_t>(index - first_index_);
    Band& band = place < bands_.size() && bands_[place].index == index ? bands_[place] : find_or_add(index);
    band.launches += times;
    band.total_ns += nanoseconds * static_cast<double>(times);
  }
  void merge(const DurationBands& other);

  // In rising order.
  const std::vector<Band>& bands() const { return bands_; }

 private:
  friend class Durations;

  Band& find_or_add(int index);

  std::vector<Band> bands_;
  int first_index_ = 0;
};

// The distribution of a kernel's durations, in bounded memory. Count, total, minimum and maximum are
// exact. Quantiles are exact for up to 256 different durations, and for more they are within 0.4%.
class Durations {
 public:
  void add(std::uint64_t nanoseconds, std::uint64_t times = 1) {
    if (times == 0) return;
    count_ += times;
    total_ += nanoseconds * times;
    // Neither extreme can change in a bucket that lies between others.
    const std::size_t place = bucket_of(nanoseconds) - first_bucket_;
    if (place - 1 < inner_buckets_) [[likely]] {
      buckets_[place] += times;
    } else {
      add_at_an_edge(nanoseconds, times);
    }
  }
  void merge(const Durations& other);

  std::uint64_t count() const { return count_; }
  std::uint64_t total() const { return total_; }

  // `fraction` is 0 for the minimum, 0.5 for the median and 1 for the maximum. Needs count() > 0.
  double quantile(double fraction) const;

  DurationBands bands() const;

 private:
  struct Bin {
    std::uint64_t nanoseconds;
    std::uint64_t count;
  };

  // A bucket holds the values that share their 8 leading bits. Buckets are numbered in rising order.
  static constexpr unsigned kSignificantBits = 8;
  static constexpr std::size_t kBucketsPerDoubling = 1U << (kSignificantBits - 1);

  static std::size_t bucket_of(std::uint64_t value) {
    const unsigned dropped = std::bit_width(value | kBucketsPerDoubling) - kSignificantBits;
    return dropped * kBucketsPerDoubling + (value >> dropped);
  }
  // Off from any of the bucket's values by at most 1 in 256.
  static std::uint64_t middle_of(std::size_t bucket);

  void add_at_an_edge(std::uint64_t nanoseconds, std::uint64_t times);
  void tally(std::uint64_t nanoseconds, std::uint64_t times);
  void add_exactly(std::uint64_t nanoseconds, std::uint64_t times);
  void add_to_bucket(std::size_t bucket, std::uint64_t times);
  void start_rounding();
  double at_rank(std::uint64_t rank) const;

  // Only one of the two is in use.
  std::vector<Bin> exact_;              // In rising order.
  std::vector<std::uint64_t> buckets_;  // The counts of consecutive buckets, from first_bucket_.
  std::size_t first_bucket_ = 0;
  std::size_t inner_buckets_ = 0;  // All but the first and the last.
  std::uint64_t count_ = 0;
  std::uint64_t total_ = 0;
  std::uint64_t minimum_ = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t maximum_ = 0;
};

}  // namespace lightgap
