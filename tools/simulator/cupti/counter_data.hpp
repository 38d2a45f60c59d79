// What a range's metrics read, and the image that carries them to the client.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tools/simulator/scenario.hpp"

namespace lightgap::simulator {

using MetricNames = std::vector<std::string>;

struct Sample {
  const Kernel* kernel;
  std::uint64_t launch_number;
  std::uint64_t blocks;
};

struct Range {
  std::string name;
  std::vector<Sample> samples;
  std::uint32_t idle_ns = 0;
};

// Counts add up over the range's kernels; rates and ratios are their mean, weighted by duration.
double read_metric(const std::string& metric, std::span<const Sample> samples);

// A view of a counter-data image in the client's memory: a header, then a name and values for each range.
class CounterImage {
 public:
  static std::size_t size_for(std::size_t metrics, std::size_t ranges);

  // Empties the image. Needs the driver's lock.
  static void initialise(std::span<std::uint8_t> bytes, const MetricNames& metrics);

  // Fails loudly, naming `function`, unless the bytes are an initialised image.
  CounterImage(std::span<const std::uint8_t> bytes, const char* function);

  std::size_t ranges() const { return header_.ranges; }
  const char* name(std::size_t range) const;
  // NaN for a metric that was not collected.
  double value(std::size_t range, const char* metric) const;

  // Returns false if the image is full. `collected` is what the hardware was set to count, sorted.
  bool append(const Range& range, const MetricNames& collected);

 private:
  struct Header {
    std::uint64_t magic;
    std::size_t size;
    const MetricNames* metrics;
    std::size_t ranges;
  };

  std::uint8_t* row(std::size_t range) const;

  std::uint8_t* bytes_;
  Header header_{};
};

}  // namespace lightgap::simulator
