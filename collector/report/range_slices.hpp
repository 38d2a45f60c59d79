#pragma once

#include <vector>

#include "collector/model/profile.hpp"

namespace lightgap::reporting {

// One instance of an NVTX range, from the start of the first operation launched in it to the end of the last.
struct RangeSlice {
  std::size_t range = 0;
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
};

// `spans` are one stream's, in order of time. The slices nest, and parents come before their children.
std::vector<RangeSlice> range_slices(const Profile& profile, const std::vector<const Span*>& spans);

}  // namespace lightgap::reporting
