#include <cuda.h>
#include <fmt/format.h>

#include "tools/cli/diagnosis.hpp"
#include "tools/cli/workload.hpp"

namespace lightgap::cli {
namespace {

using enum Diagnosis::State;

constexpr int kOldestDriver = 12060;

constexpr const char* kGetDriver =
    "On a machine with an NVIDIA GPU, install its driver, 560 or later. Start a container with --gpus all. "
    "With no GPU, 'lightgap demo', 'report', 'diff' and 'metrics' still work.";

// By cuInit's error.
constexpr std::pair<int, const char*> kStartUpFixes[] = {
    {CUDA_ERROR_NO_DEVICE, "Check CUDA_VISIBLE_DEVICES and nvidia-smi. Start a container with --gpus all."},
    {CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
     "The driver's library and kernel module differ, as after an upgrade. Reboot."},
    {CUDA_ERROR_SYSTEM_NOT_READY, "Start nvidia-fabricmanager, in the same version as the driver."},
    {CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE,
     "Take the CUDA toolkit's compat folder out of the library path."},
    {CUDA_ERROR_STUB_LIBRARY, "Take the CUDA toolkit's stubs folder out of LD_LIBRARY_PATH."},
};

std::string cuda_release(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

// Before 13.0, the version was a counter.
std::string cupti_release(int version) {
  constexpr std::pair<int, const char*> kCounted[] = {{24, "12.6"}, {26, "12.8"}, {27, "12.9"}, {28, "12.9"}};
  if (version >= 130000) return fmt::format("{}.{}", version / 10000, version / 100 % 100);
  for (const auto& [counter, release] : kCounted) {
    if (counter == version) return release;
  }
  return fmt::format("of API version {}", version);
}

int whole_number(const WorkloadResult& result, std::string_view key) {
  return static_cast<int>(result.number(key).value_or(0));
}

Diagnosis diagnose_driver(const WorkloadResult& devices) {
  const int version = whole_number(devices, "driver");
  if (version == 0 && !devices.failure().empty()) return {problem, "Driver", "libcuda.so.1 does not work"};
  if (version == 0) return {problem, "Driver", "libcuda.so.1 was not found", kGetDriver};
  const std::string finding = "supports CUDA " + cuda_release(version);
  if (version >= kOldestDriver) return {ok, "Driver", finding};
  return {problem, "Driver", finding + ", and lightgap needs 12.6", "Install driver 560 or later."};
}

Diagnosis diagnose_devices(const WorkloadResult& devices) {
  if (devices.text("gpu")) return {ok, "GPUs", fmt::format("{}", fmt::join(devices.all("gpu"), ", "))};
  const std::string failure = devices.failure();
  if (failure.empty() && whole_number(devices, "driver") == 0) return {untried, "GPUs", "needs the driver"};
  if (failure.empty()) return {problem, "GPUs", "the driver lists none", kStartUpFixes[0].second};
  for (const auto& [error, fix] : kStartUpFixes) {
    if (failure.ends_with(fmt::format("({})", error))) return {problem, "GPUs", failure, fix};
  }
  return {problem, "GPUs", failure, "Check that nvidia-smi works, and that this user may open /dev/nvidia*."};
}

Diagnosis diagnose_cupti(const WorkloadResult& cupti, int driver) {
  const auto path = cupti.text("path");
  if (!path) {
    return {problem, "CUPTI", "none could be loaded", cupti.failure()};
  }
  const int version = whole_number(cupti, "version");
  const std::string finding = version == 0 ? *path : fmt::format("{}, {}", cupti_release(version), *path);
  constexpr const char* kOwnCopy = " A program that brings its own copy, as PyTorch does, uses that one.";
  if (cupti.text("range_profiler") != "true") {
    return {problem, "CUPTI", finding + ", is too old for counters",
            fmt::format("Install 12.6 Update 2 or later, and name it with --cupti or LIGHTGAP_CUPTI.{}",
                        kOwnCopy)};
  }
  if (driver != 0 && version / 10000 > driver / 1000) {
    return {
        problem, "CUPTI", finding + ", is newer than the driver",
        fmt::format("Upgrade the driver, or 'pip install nvidia-cuda-cupti-cu12' and name it with --cupti or "
                    "LIGHTGAP_CUPTI.{}",
                    kOwnCopy)};
  }
  return {ok, "CUPTI", finding};
}

// The agent's notes give the cause and the fix of whatever stopped it.
std::string explanation(const WorkloadResult& probe, std::size_t ordinal) {
  std::vector<std::string> parts;
  if (const auto error = probe.text(fmt::format("error_on_{}", ordinal))) {
    return fmt::format(
        "The test kernel did not run: {}. Check with nvidia-smi that the GPU has memory free "
        "and is not in exclusive mode.",
        *error);
  }
  if (const std::string failure = probe.failure(); !failure.empty()) {
    parts.push_back(fmt::format("Under the agent, {}. LIGHTGAP_LOG=FILE shows the last call.", failure));
  }
  for (const Note& note : probe.outcome.profile.notes) parts.push_back(note.text);
  if (parts.empty()) return "Run this again with LIGHTGAP_LOG=FILE, which shows the call that failed.";
  return fmt::format("{}", fmt::join(parts, " "));
}

void diagnose_probe(const WorkloadResult& probe, std::size_t ordinal, std::vector<Diagnosis>& diagnoses) {
  const Profile& profile = probe.outcome.profile;
  bool timed = false;
  bool measured = false;
  for (const Kernel& kernel : profile.kernels) {
    if (kernel.device >= profile.devices.size() || profile.devices[kernel.device].ordinal != ordinal)
      continue;
    timed = timed || kernel.durations.count() > 0;
    measured = measured || !kernel.samples.empty();
  }
  const std::string fix = explanation(probe, ordinal);
  diagnoses.push_back(timed ? Diagnosis{ok, "Tracing", fmt::format("a kernel on GPU {} was timed", ordinal)}
                            : Diagnosis{problem, "Tracing",
                                        fmt::format("no kernel on GPU {} was timed", ordinal),
                                        measured ? fix : ""});
  if (measured) {
    diagnoses.push_back({ok, "Counters", fmt::format("a kernel on GPU {} was measured", ordinal)});
    return;
  }
  diagnoses.push_back(
      {problem, "Counters",
       fmt::format("no kernel on GPU {} could be measured{}", ordinal,
                   counters_are_restricted() ? "; the driver keeps counters for administrators" : ""),
       fix});
}

}  // namespace

std::vector<Diagnosis> diagnose_gpus(const Launch& launch) {
  const WorkloadResult devices = run_workload(launch, "devices");
  const WorkloadResult cupti = run_workload(launch, "cupti");
  std::vector<Diagnosis> diagnoses = {diagnose_driver(devices), diagnose_devices(devices),
                                      diagnose_cupti(cupti, whole_number(devices, "driver"))};
  const std::size_t gpus = devices.all("gpu").size();
  if (gpus == 0 || !cupti.text("path")) {
    const char* lack = gpus == 0 ? "needs a GPU" : "needs CUPTI";
    diagnoses.insert(diagnoses.end(), {{untried, "Tracing", lack}, {untried, "Counters", lack}});
    return diagnoses;
  }
  Launch probing = launch;
  probing.options.insert(probing.options.end(), {{"mode", "replay"}, {"per-kernel", "1"}});
  const WorkloadResult probe = profile_workload(probing, "probe");
  for (std::size_t ordinal = 0; ordinal < gpus; ++ordinal) diagnose_probe(probe, ordinal, diagnoses);
  return diagnoses;
}

}  // namespace lightgap::cli
