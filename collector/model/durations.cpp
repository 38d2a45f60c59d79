#include "collector/model/durations.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lightgap {
namespace {

constexpr std::size_t kMostExactBins = 256;

}  // namespace

std::uint64_t Durations::middle_of(std::size_t bucket) {
  const std::size_t dropped = std::max<std::size_t>(bucket / kBucketsPerDoubling, 1) - 1;
  const std::uint64_t lowest = std::uint64_t{bucket - dropped * kBucketsPerDoubling} << dropped;
  return lowest + (std::uint64_t{1} << dropped) / 2;
}

DurationBands::Band& DurationBands::find_or_add(int index) {
  auto band = std::ranges::lower_bound(bands_, index, {}, &Band::index);
  if (band == bands_.end() || band->index != index) band = bands_.insert(band, {index});
  first_index_ = bands_.front().index;
  return *band;
}

void DurationBands::merge(const DurationBands& other) {
  for (const Band& band : other.bands_) add(band.mean_ns(), band.launches);
}

DurationBands Durations::bands() const {
  DurationBands all;
  for (const Bin& bin : exact_) all.add(static_cast<double>(bin.nanoseconds), bin.count);
  for (std::size_t index = 0; index < buckets_.size(); ++index)
    all.add(static_cast<double>(middle_of(first_bucket_ + index)), buckets_[index]);
  // Buckets round, and the total is known exactly.
  double rounded_ns = 0;
  for (const DurationBands::Band& band : all.bands_) rounded_ns += band.total_ns;
  for (DurationBands::Band& band : all.bands_) {
    if (!buckets_.empty() && rounded_ns > 0) band.total_ns *= static_cast<double>(total_) / rounded_ns;
  }
  return all;
}

void Durations::merge(const Durations& other) {
  count_ += other.count_;
  total_ += other.total_;
  minimum_ = std::min(minimum_, other.minimum_);
  maximum_ = std::max(maximum_, other.maximum_);
  for (const Bin& bin : other.exact_) tally(bin.nanoseconds, bin.count);
  if (!other.buckets_.empty()) start_rounding();
  for (std::size_t index = 0; index < other.buckets_.size(); ++index)
    add_to_bucket(other.first_bucket_ + index, other.buckets_[index]);
}

double Durations::quantile(double fraction) const {
  const double position = fraction * static_cast<double>(count_ - 1);
  const double whole = std::floor(position);
  const auto rank = static_cast<std::uint64_t>(whole);
  return std::lerp(at_rank(rank), at_rank(rank + 1), position - whole);
}

void Durations::add_at_an_edge(std::uint64_t nanoseconds, std::uint64_t times) {
  minimum_ = std::min(minimum_, nanoseconds);
  maximum_ = std::max(maximum_, nanoseconds);
  tally(nanoseconds, times);
}

void Durations::tally(std::uint64_t nanoseconds, std::uint64_t times) {
  buckets_.empty() ? add_exactly(nanoseconds, times) : add_to_bucket(bucket_of(nanoseconds), times);
}

void Durations::add_exactly(std::uint64_t nanoseconds, std::uint64_t times) {
  const auto bin = std::partition_point(exact_.begin(), exact_.end(),
                                        [&](const Bin& other) { return other.nanoseconds < nanoseconds; });
  if (bin != exact_.end() && bin->nanoseconds == nanoseconds) {
    bin->count += times;
  } else if (exact_.size() < kMostExactBins) {
    exact_.insert(bin, {nanoseconds, times});
  } else {
    start_rounding();
    add_to_bucket(bucket_of(nanoseconds), times);
  }
}

void Durations::add_to_bucket(std::size_t bucket, std::uint64_t times) {
  if (buckets_.empty()) first_bucket_ = bucket;
  if (bucket < first_bucket_) {
    buckets_.insert(buckets_.begin(), first_bucket_ - bucket, 0);
    first_bucket_ = bucket;
  }
  buckets_.resize(std::max(buckets_.size(), bucket - first_bucket_ + 1));
  buckets_[bucket - first_bucket_] += times;
  inner_buckets_ = std::max<std::size_t>(buckets_.size(), 2) - 2;
}

void Durations::start_rounding() {
  for (const Bin& bin : std::exchange(exact_, {})) add_to_bucket(bucket_of(bin.nanoseconds), bin.count);
}

double Durations::at_rank(std::uint64_t rank) const {
  if (rank == 0) return static_cast<double>(minimum_);
  if (rank + 1 >= count_) return static_cast<double>(maximum_);
  for (const Bin& bin : exact_) {
    if (rank < bin.count) return static_cast<double>(bin.nanoseconds);
    rank -= bin.count;
  }
  std::size_t index = 0;
  while (index + 1 < buckets_.size() && rank >= buckets_[index]) rank -= buckets_[index++];
  return static_cast<double>(std::clamp(middle_of(first_bucket_ + index), minimum_, maximum_));
}

}  // namespace lightgap
