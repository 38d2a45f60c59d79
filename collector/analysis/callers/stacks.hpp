#pragma once

#include "collector/analysis/callers/frames.hpp"
#include "collector/model/callers.hpp"

namespace lightgap::analysis {

// For a flame graph: Python's frames, then operators, then kernels. PyTorch's own frames, which stand between
// every two of a model's, are left out, and so are nodes too narrow to see. Empty if no launch has a frame.
std::vector<StackNode> time_by_stack(const Profile& profile, const std::vector<FrameOrigin>& origins,
                                     const CallersReport& report);

}  // namespace lightgap::analysis
