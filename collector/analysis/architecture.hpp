#pragma once

// What follows from a GPU's compute capability, for figures that were not recorded from the device.

#include <optional>
#include <string_view>

#include "collector/model/profile.hpp"

namespace lightgap::analysis {

// A device attribute as recorded, else as every GPU of the device's compute capability has it.
// Beside CUDA's attributes there are fp32_lanes_per_multiprocessor, and
// tensor_operations_per_multiprocessor: dense FP16 operations in each cycle.
std::optional<double> attribute_of(const Device& device, std::string_view name);

}  // namespace lightgap::analysis
