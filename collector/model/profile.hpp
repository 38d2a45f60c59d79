#pragma once

// What was recorded, before any judgement. Captures and CSV exports both load into a Profile:
//
//   capture ─┐
//            ├─► Profile ─► analyse() ─► Report ─► render()
//   CSV ─────┘

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collector/model/durations.hpp"

namespace lightgap {

// By CUPTI metric name, in base units: nanoseconds, bytes, cycles, per second, percent. No NaN.
using Metrics = std::map<std::string, double, std::less<>>;
using Dimensions = std::array<std::uint32_t, 3>;

enum class Source { gpu, simulated, imported };
enum class Method { replay, live, trace, imported };

struct Note {
  std::string id;
  std::string text;

  bool operator==(const Note&) const = default;
};

// One recording of one process.
struct Process {
  std::uint64_t stream = 0;
  std::uint32_t pid = 0;
  std::string host;
  std::string command;
  std::optional<int> rank;
  std::string job;
  std::map<std::string, std::string> labels;
  std::string mode;  // Empty for an import.
  std::uint32_t cupti_version = 0;
  std::uint32_t driver_version = 0;
  std::uint64_t started_ns = 0;
  std::uint64_t wall_ns = 0;
  std::uint64_t pause_ns = 0;  // How long measuring held the program up.
  std::uint64_t longest_pause_ns = 0;
  std::uint64_t lost_timings = 0;
  std::uint64_t launches_past_limits = 0;
  std::optional<std::uint64_t> peak_device_bytes;
  bool complete = true;
};

// What a GPU did between the first and the last traced operation in scope.
struct Activity {
  std::uint64_t span_ns = 0;
  std::uint64_t busy_ns = 0;  // A kernel, copy or memset was running. Overlaps count once.
  std::uint64_t kernel_ns = 0;
  std::uint64_t copy_ns = 0;
  std::uint64_t memset_ns = 0;
  std::uint64_t communication_ns = 0;  // Part of kernel_ns.
};

// One physical GPU, however many processes used it.
struct Device {
  std::string name;
  std::string uuid;
  std::string chip;
  std::string host;
  std::uint32_t ordinal = 0;
  // CU_DEVICE_ATTRIBUTE_<NAME> in lower case (multiprocessor_count, clock_rate), and total_memory.
  std::map<std::string, double, std::less<>> attributes;
  std::optional<Activity> activity;
};

// The counters of one measured launch, or one result of a CSV export.
struct Sample {
  Metrics metrics;
  Method method = Method::replay;
  std::uint32_t passes = 1;
  std::size_t range = 0;  // Index into Profile::ranges.
  std::uint64_t id = 0;   // An export's result ID, or the order of measurement.
  bool first_launch = false;
  bool graph_node = false;
};

// The launches of one kernel by one process under one NVTX range.
struct Usage {
  std::size_t process = 0;  // Index into Profile::processes.
  std::size_t range = 0;
  std::uint64_t launches = 0;
  std::uint64_t timed = 0;  // Launches that were traced undisturbed.
  std::uint64_t timed_ns = 0;
};

// A name with its grid, block, dynamic shared memory and device.
struct Kernel {
  // A `graph` is a whole graph launch. Its time is that of its nodes, so it stays out of rankings.
  enum class Kind { kernel, communication, graph };

  std::string name;  // The bare function name.
  std::string demangled;
  std::string mangled;  // Empty if an export lacks it.
  Kind kind = Kind::kernel;
  std::size_t device = 0;  // Index into Profile::devices.
  std::optional<Dimensions> grid;
  std::optional<Dimensions> block;
  std::optional<std::uint32_t> dynamic_shared_bytes;
  std::optional<std::uint32_t> registers_per_thread;
  std::optional<std::uint32_t> static_shared_bytes;
  std::optional<std::uint32_t> local_bytes_per_thread;
  std::optional<std::uint32_t> shared_config_bytes;

  std::uint64_t launches = 0;
  std::uint64_t graph_launches = 0;  // Those of `launches` that ran as a graph's node.
  Durations durations;               // Of undisturbed, traced launches.
  std::uint64_t idle_before_ns = 0;  // How long the GPU sat idle just before its launches, in all.
  std::vector<Usage> usage;
  std::vector<Sample> samples;
};

// A path of NVTX ranges. Profile::ranges[0] is "outside any range", and parents come before children.
struct Range {
  std::size_t parent = 0;
  std::string name;
  std::string domain;
  bool start_end = false;
};

// One traced operation. Kept only on request, for timelines and --group-by launch.
struct Span {
  enum class Kind : std::uint8_t { kernel, copy, memset };

  std::uint64_t start_ns = 0;
  std::uint64_t duration_ns = 0;
  std::uint32_t kernel = 0;  // Index into Profile::kernels, for Kind::kernel.
  std::uint32_t range = 0;
  std::uint32_t process = 0;
  std::uint32_t device = 0;
  std::uint32_t stream = 0;
  Kind kind = Kind::kernel;
  bool measured = false;
  std::uint8_t ranges_opened = 0;  // See Timing.
};

struct Skipped {
  std::string name;
  std::string reason;
  std::uint64_t launches = 0;
};

struct Profile {
  Source source = Source::gpu;
  bool complete = true;
  std::vector<Note> notes;
  std::vector<Process> processes;
  std::vector<Device> devices;
  std::vector<Range> ranges = {Range{}};
  std::vector<Kernel> kernels;
  std::vector<Skipped> skipped;
  std::vector<Span> spans;
};

}  // namespace lightgap
