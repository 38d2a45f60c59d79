#pragma once

#include <cstdint>
#include <span>

#include "tools/simulator/cupti/counter_data.hpp"

namespace lightgap::simulator {

struct Configuration {
  MetricNames metrics;  // Sorted.
  std::size_t passes = 0;
};

// What a configuration image of this process stands for, or null for any other bytes. Needs the
// driver's lock.
const Configuration* configuration_of(std::span<const std::uint8_t> image);

}  // namespace lightgap::simulator
