#pragma once

#include "collector/capture/merger.hpp"
#include "collector/capture/stream.hpp"

namespace lightgap {

// Adds the streams' processes, devices, ranges, kernels, skipped launches and spans.
void assemble(const Streams& streams, ProfileMerger& merger);

}  // namespace lightgap
