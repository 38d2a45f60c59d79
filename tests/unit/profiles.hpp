#pragma once

// Small profiles for the tests of analysis. The figures are made up, on a GPU shaped like an H100 SXM.

#include <string>
#include <vector>

#include "collector/analysis/analyse.hpp"

namespace lightgap::testing {

inline const std::string kCompute(kComputeSol);
inline const std::string kMemory(kMemorySol);
inline const std::string kTime(kDuration);
inline const std::string kAchieved(kAchievedOccupancy);

// A counter as a percentage of its peak.
inline std::string pct(const std::string& counter) { return counter + std::string(kPercentOfPeak); }

Device hopper();

// 10 launches of 100 µs, traced, at full theoretical occupancy in 10 whole waves, with a sample for each set
// of metrics.
Kernel kernel_with(const std::vector<Metrics>& samples, Method method = Method::replay);

// Replaces the kernel's launches.
void set_durations(Kernel& kernel, const std::vector<std::uint64_t>& durations);

Profile profile_of(std::vector<Kernel> kernels);
Report report_on(Profile profile, const AnalysisOptions& options = {});
KernelReport row_of(const Kernel& kernel, const AnalysisOptions& options = {});

// Joined by spaces.
std::string ids_of(const std::vector<Finding>& findings);

// Null if there is none.
const Note* note_in(const std::vector<Note>& notes, const std::string& id);

inline bool mentions(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace lightgap::testing
