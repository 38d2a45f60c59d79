#pragma once

// Small profiles for the tests of reports and diffs.

#include <string>
#include <vector>

#include "collector/analysis/analyse.hpp"
#include "collector/report/render.hpp"
#include "schema/kernel_name.hpp"

namespace lightgap::report_tests {

inline Kernel timed_kernel(const std::string& signature, const std::vector<std::uint64_t>& durations_ns,
                           std::size_t range = 0) {
  Kernel kernel{.name = function_name(signature), .demangled = signature};
  kernel.grid = {1024, 1, 1};
  kernel.block = {256, 1, 1};
  for (const std::uint64_t duration_ns : durations_ns) kernel.durations.add(duration_ns);
  kernel.launches = durations_ns.size();
  kernel.usage = {{0, range, kernel.launches, kernel.launches, kernel.durations.total()}};
  return kernel;
}

inline Kernel steady_kernel(const std::string& signature, std::uint64_t duration_ns,
                            std::size_t launches = 10, std::size_t range = 0) {
  return timed_kernel(signature, std::vector(launches, duration_ns), range);
}

inline Kernel measured(Kernel kernel, double compute_pct, double memory_pct) {
  kernel.samples.push_back(
      {.metrics = {{std::string(kComputeSol), compute_pct}, {std::string(kMemorySol), memory_pct}},
       .passes = 9});
  return kernel;
}

// Range 1 is "step", and range 2 is "step/decode".
inline Profile profile_of(std::vector<Kernel> kernels) {
  Profile profile;
  profile.processes = {{.pid = 7, .host = "node", .command = "python train.py", .mode = "replay"}};
  profile.devices = {{.name = "Test GPU", .chip = "GH100"}};
  profile.ranges = {{}, {0, "step"}, {1, "decode"}};
  profile.kernels = std::move(kernels);
  return profile;
}

inline Report analysed(Profile profile, const AnalysisOptions& options = {}) {
  return analyse(std::make_shared<Profile>(std::move(profile)), options);
}

inline bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace lightgap::report_tests
