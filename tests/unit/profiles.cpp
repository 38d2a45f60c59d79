#include "tests/unit/profiles.hpp"

namespace lightgap::testing {

Device hopper() {
  return {.name = "test GPU",
          .attributes = {{"compute_capability_major", 9},
                         {"compute_capability_minor", 0},
                         {"multiprocessor_count", 132},
                         {"clock_rate", 2'000'000},
                         {"memory_clock_rate", 2'500'000},
                         {"global_memory_bus_width", 5120}}};
}

Kernel kernel_with(const std::vector<Metrics>& samples, Method method) {
  Kernel kernel{.name = "work",
                .demangled = "work(float*)",
                .grid = Dimensions{132 * 8 * 10, 1, 1},
                .block = Dimensions{256, 1, 1},
                .dynamic_shared_bytes = 0,
                .registers_per_thread = 32,
                .static_shared_bytes = 0};
  set_durations(kernel, std::vector<std::uint64_t>(10, 100'000));
  for (const Metrics& metrics : samples)
    kernel.samples.push_back({metrics, method, method == Method::live ? 1U : 9U});
  return kernel;
}

void set_durations(Kernel& kernel, const std::vector<std::uint64_t>& durations) {
  kernel.launches = durations.size();
  kernel.durations = {};
  for (const std::uint64_t duration : durations) kernel.durations.add(duration);
}

Profile profile_of(std::vector<Kernel> kernels) {
  return {.processes = {Process{}}, .devices = {hopper()}, .kernels = std::move(kernels)};
}

Report report_on(Profile profile, const AnalysisOptions& options) {
  return analyse(std::make_shared<const Profile>(std::move(profile)), options);
}

KernelReport row_of(const Kernel& kernel, const AnalysisOptions& options) {
  return report_on(profile_of({kernel}), options).kernels.at(0);
}

std::string ids_of(const std::vector<Finding>& findings) {
  std::string ids;
  for (const Finding& finding : findings) ids += (ids.empty() ? "" : " ") + finding.id;
  return ids;
}

const Note* note_in(const std::vector<Note>& notes, const std::string& id) {
  for (const Note& note : notes) {
    if (note.id == id) return &note;
  }
  return nullptr;
}

}  // namespace lightgap::testing
