#include "collector/model/durations.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace lightgap {
namespace {

constexpr std::size_t kMostExactBins = 256;
constexpr int kSignificantBits = 8;

// The middle of the values that share these leading bits, which is off by at most 1 in 256.
std::uint64_t rounded(std::uint64_t value) {
  const int dropped = static_cast<int>(std::bit_width(value)) - kSignificantBits;
  if (dropped <= 0) return value;
  return (value >> dropped << dropped) | (std::uint64_t{1} << (dropped - 1));
}

}  // namespace

void Durations::add(std::uint64_t nanoseconds, std::uint64_t times) {
  if (times == 0) return;
  count_ += times;
  total_ += nanoseconds * times;
  minimum_ = std::min(minimum_, nanoseconds);
  maximum_ = std::max(maximum_, nanoseconds);
  add_to_bin(nanoseconds, times);
}

void Durations::merge(const Durations& other) {
  count_ += other.count_;
  total_ += other.total_;
  minimum_ = std::min(minimum_, other.minimum_);
  maximum_ = std::max(maximum_, other.maximum_);
  if (other.rounded_ && !rounded_) start_rounding();
  for (const Bin& bin : other.bins_) add_to_bin(bin.nanoseconds, bin.count);
}

double Durations::quantile(double fraction) const {
  const double position = fraction * static_cast<double>(count_ - 1);
  const double whole = std::floor(position);
  const auto rank = static_cast<std::uint64_t>(whole);
  return std::lerp(at_rank(rank), at_rank(rank + 1), position - whole);
}

void Durations::add_to_bin(std::uint64_t nanoseconds, std::uint64_t times) {
  const std::uint64_t key = rounded_ ? rounded(nanoseconds) : nanoseconds;
  const auto bin = std::partition_point(bins_.begin(), bins_.end(),
                                        [key](const Bin& other) { return other.nanoseconds < key; });
  if (bin != bins_.end() && bin->nanoseconds == key) {
    bin->count += times;
  } else if (rounded_ || bins_.size() < kMostExactBins) {
    bins_.insert(bin, {key, times});
  } else {
    start_rounding();
    add_to_bin(nanoseconds, times);
  }
}

void Durations::start_rounding() {
  rounded_ = true;
  for (const Bin& bin : std::exchange(bins_, {})) add_to_bin(bin.nanoseconds, bin.count);
}

double Durations::at_rank(std::uint64_t rank) const {
  if (rank == 0) return static_cast<double>(minimum_);
  if (rank + 1 < count_) {
    for (const Bin& bin : bins_) {
      if (rank < bin.count) return static_cast<double>(std::clamp(bin.nanoseconds, minimum_, maximum_));
      rank -= bin.count;
    }
  }
  return static_cast<double>(maximum_);
}

}  // namespace lightgap
