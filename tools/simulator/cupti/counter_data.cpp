#include "tools/simulator/cupti/counter_data.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <set>

#include "tools/simulator/cupti/call.hpp"
#include "tools/simulator/cupti/real.hpp"

namespace lightgap::simulator {
namespace {

constexpr std::uint64_t kMagic = 0x6c67'6170'2d73'696d;
constexpr std::size_t kNameBytes = 128;

bool is_count(std::string_view metric) {
  return metric.ends_with(".sum") || metric.ends_with(".avg") || metric.ends_with(".min") ||
         metric.ends_with(".max");
}

double read_unlisted(const std::string& metric, std::span<const Sample> samples) {
  if (metric == "sm__ctas_launched.sum") {
    return static_cast<double>(samples.front().blocks);
  }
  const std::size_t suffix = std::min(metric.find('.'), metric.size());
  const auto throughput = throughput_constituents().find(std::string_view(metric).substr(0, suffix));
  double highest = scenario().unlisted_value;
  if (throughput != throughput_constituents().end()) {
    for (const std::string& constituent : throughput->second) {
      highest = std::fmax(highest, read_metric(constituent + metric.substr(suffix), samples));
    }
  }
  return highest;
}

double read_with_idle_time(const std::string& metric, const Range& range) {
  const double value = read_metric(metric, range.samples);
  if (range.idle_ns == 0) {
    return value;
  }
  const std::string duration = "gpu__time_duration.sum";
  const double busy_ns = read_metric(duration, range.samples);
  if (metric == duration) {
    return busy_ns + range.idle_ns;
  }
  const bool is_clock = metric.find("__cycles_elapsed.") != std::string::npos;
  const bool is_diluted = !is_clock && (metric.ends_with("_elapsed") || metric.ends_with(".per_second"));
  return is_diluted ? value * busy_ns / (busy_ns + range.idle_ns) : value;
}

}  // namespace

double read_metric(const std::string& metric, std::span<const Sample> samples) {
  if (samples.size() == 1) {
    const auto& [kernel, launch_number, blocks] = samples.front();
    const auto listed = kernel->metrics.find(metric);
    return listed == kernel->metrics.end() ? read_unlisted(metric, samples)
                                           : value_at(listed->second, launch_number);
  }
  const bool count = is_count(metric);
  const auto lists_it = [&](const Sample& sample) { return sample.kernel->metrics.contains(metric); };
  if (!count && !samples.empty() && std::none_of(samples.begin(), samples.end(), lists_it)) {
    // A throughput is the highest of its constituents' means, not the mean of each kernel's highest.
    return read_unlisted(metric, samples);
  }
  double total = 0;
  double total_ns = 0;
  for (const Sample& sample : samples) {
    const double duration_ns = value_at(sample.kernel->duration_ns, sample.launch_number);
    total += read_metric(metric, {&sample, 1}) * (count ? 1 : duration_ns);
    total_ns += duration_ns;
  }
  return count || samples.empty() ? total : total / total_ns;
}

std::size_t CounterImage::size_for(std::size_t metrics, std::size_t ranges) {
  return sizeof(Header) + ranges * (kNameBytes + metrics * sizeof(double));
}

void CounterImage::initialise(std::span<std::uint8_t> bytes, const MetricNames& metrics) {
  // Images outlive their profiler, so their lists of names are kept for good, each list once.
  static auto* const known = new std::set<MetricNames>;
  const Header header{kMagic, bytes.size(), &*known->insert(metrics).first, 0};
  std::memcpy(bytes.data(), &header, sizeof header);
}

CounterImage::CounterImage(std::span<const std::uint8_t> bytes, const char* function)
    : bytes_(const_cast<std::uint8_t*>(bytes.data())) {
  if (bytes_ != nullptr && bytes.size() >= sizeof header_) {
    std::memcpy(&header_, bytes_, sizeof header_);
  }
  insist(header_.magic == kMagic && header_.size == bytes.size(), function,
         "needs a whole image from cuptiRangeProfilerCounterDataImageInitialize");
}

std::uint8_t* CounterImage::row(std::size_t range) const {
  return bytes_ + size_for(header_.metrics->size(), range);
}

const char* CounterImage::name(std::size_t range) const { return reinterpret_cast<const char*>(row(range)); }

double CounterImage::value(std::size_t range, const char* metric) const {
  const MetricNames& metrics = *header_.metrics;
  const auto found = std::find(metrics.begin(), metrics.end(), metric);
  double value = std::nan("");
  if (found != metrics.end()) {
    std::memcpy(&value, row(range) + kNameBytes + (found - metrics.begin()) * sizeof value, sizeof value);
  }
  return value;
}

bool CounterImage::append(const Range& range, const MetricNames& collected) {
  if (size_for(header_.metrics->size(), header_.ranges + 1) > header_.size) {
    return false;
  }
  std::uint8_t* cursor = row(header_.ranges++);
  std::snprintf(reinterpret_cast<char*>(cursor), kNameBytes, "%s", range.name.c_str());
  cursor += kNameBytes;
  for (const std::string& metric : *header_.metrics) {
    const bool counted = std::binary_search(collected.begin(), collected.end(), metric);
    const double value = counted ? read_with_idle_time(metric, range) : std::nan("");
    std::memcpy(cursor, &value, sizeof value);
    cursor += sizeof value;
  }
  std::memcpy(bytes_, &header_, sizeof header_);
  return true;
}

}  // namespace lightgap::simulator
