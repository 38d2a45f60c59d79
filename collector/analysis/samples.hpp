#pragma once

// From the counters of several launches to one set of figures for the kernel.

#include <span>
#include <string_view>
#include <vector>

#include "collector/model/profile.hpp"

namespace lightgap::analysis {

using Samples = std::vector<const Sample*>;

Samples samples_of(const Kernel& kernel);

// The values of one metric. A kernel's first launch may load code and meet cold caches, so it counts
// only where no later launch measured the metric.
std::vector<double> settled_values(const Samples& samples, std::string_view metric);

// The median of every metric's settled values.
Metrics median_metrics(const Samples& samples);

// Empty unless the kernel's launches do unlike amounts of work. Else the figures that show it.
Metrics varying_work_evidence(const Kernel& kernel);

// Live launches each measure a few counters, so they can be combined only if they did alike work. Keeps
// those about as long as the launch that is typical of the kernel's time, and all that were not live.
Samples alike_samples(const Samples& samples);

}  // namespace lightgap::analysis
