#pragma once

// What was recorded, before any judgement:
//
//   files ─► formats/ ─► events ─► build/ ─► Profile ─► analysis/ ─► Report ─► report/

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "collector/model/durations.hpp"
#include "collector/model/sampling.hpp"
#include "collector/model/steps.hpp"

namespace lightgap {

// By CUPTI metric name, in base units: nanoseconds, bytes, cycles, per second, percent. No NaN.
using Metrics = std::map<std::string, double, std::less<>>;
using Dimensions = std::array<std::uint32_t, 3>;

enum class Source { gpu, simulated, imported };
enum class Method { replay, live, trace, imported, sample };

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
  // False if a filter or a loss hid some of its launches. The gaps between the rest are then not idle time.
  bool saw_every_launch = true;
  std::vector<std::pair<std::string, std::string>> options;  // As given, by flag name.
};

// Loading a kernel, compiling it or tuning it takes at least this long.
inline constexpr std::uint64_t kShortestCompilationNs = 20'000'000;

// What a GPU did between the first and the last traced operation in scope.
struct Activity {
  std::uint64_t span_ns = 0;
  std::uint64_t busy_ns = 0;  // A kernel, copy or memset was running. Overlaps count once.
  std::uint64_t kernel_ns = 0;
  std::uint64_t copy_ns = 0;
  std::uint64_t memset_ns = 0;
  std::uint64_t communication_ns = 0;  // Part of kernel_ns.
  std::uint64_t loading_ns =
      0;  // Long waits for a kernel's first launch, which a longer run would not repeat.
  // False where a process did not see every launch. span_ns is then no more than busy_ns.
  bool idle_known = true;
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
  std::size_t context = 0;     // Index into Profile::frames.
  std::uint64_t launches = 1;  // More for a summary, whose metrics are means over that many.
  Metrics minima;              // A summary's extremes, of the duration and the two figures.
  Metrics maxima;
  std::optional<Estimate> estimate;  // For Method::sample, whose metrics are estimates too.
};

// The launches of one kernel by one process under one NVTX range, from one context.
struct Usage {
  std::size_t process = 0;  // Index into Profile::processes.
  std::size_t range = 0;
  std::uint64_t launches = 0;
  std::uint64_t timed = 0;  // Launches that were traced undisturbed.
  std::uint64_t timed_ns = 0;
  std::size_t context = 0;            // The innermost frame, as an index into Profile::frames.
  DurationBands bands;                // Of the timed launches.
  std::uint64_t warmup_launches = 0;  // Those that came before the steady state, where there are steps.
  std::uint64_t warmup_ns = 0;

  // The part of its time that is the steady state's.
  double steady_share() const;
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
  std::uint64_t code = 0;  // Tells different code of one name apart. 0 where the source cannot.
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
  std::uint64_t idle_before_ns = 0;  // How long the GPU sat idle just before its launches, warm-up aside.
  std::vector<Usage> usage;
  std::vector<Sample> samples;
  std::uint64_t chained_ns = 0;  // The time of its launches that were part of a Chain.
};

// What makes two kernels one.
using KernelIdentity =
    std::tuple<std::string, Kernel::Kind, std::size_t, std::uint64_t, std::optional<Dimensions>,
               std::optional<Dimensions>, std::optional<std::uint32_t>>;
KernelIdentity identity_of(const Kernel& kernel);

// Takes the registers and memory sizes that `kernel` lacks.
void fill_in_resources(Kernel& kernel, const Kernel& other);

// A path of NVTX ranges. Profile::ranges[0] is "outside any range", and parents come before children.
struct Range {
  std::size_t parent = 0;
  std::string name;
  std::string domain;
  bool start_end = false;

  auto operator<=>(const Range&) const = default;
};

struct RangeTime {
  std::uint64_t entries = 0;
  std::uint64_t wall_ns = 0;  // On the host, over all entries. 0 if the source does not say.
};

// One step of the path by which the host came to a launch. Profile::frames[0] is "unknown", and parents
// come before children.
struct CallFrame {
  enum class Kind { python, torch_operator };

  std::size_t parent = 0;
  Kind kind = Kind::python;
  std::string name;  // The function, or the operator: "aten::mm".
  std::string file;
  std::uint32_t line = 0;
  std::vector<std::vector<std::int64_t>> shapes;  // Of an operator's inputs.
  std::vector<std::string> types;                 // See element_type().
  bool backward = false;                          // So is all that it calls.
  // For the kernels of an operator's call after its first, so that the others count its calls.
  bool continues_call = false;
  // By an input's position, where they are known.
  std::map<std::size_t, std::vector<std::int64_t>> strides;
  std::map<std::size_t, std::vector<std::int64_t>> integers;  // An integer or boolean, or a list of them.
  std::map<std::size_t, std::vector<std::vector<std::int64_t>>> lists;  // The shapes in a list of tensors.
  // For a line that Inductor wrote, the innermost frame that torch.compile traced for it: an earlier one.
  std::size_t compiled_from = 0;

  auto operator<=>(const CallFrame&) const = default;
};

// How often a launch from `next` ran straight after one from `frame`. Indices into Profile::frames.
struct Succession {
  std::size_t frame = 0;
  std::size_t next = 0;
  std::uint64_t count = 0;
};

// One traced operation. Kept only on request, for timelines and --group-by launch.
struct Span {
  enum class Kind : std::uint8_t { kernel, copy, memset };

  std::uint64_t start_ns = 0;
  std::uint64_t duration_ns = 0;
  std::uint64_t launch = 0;  // A kernel's number: by process, then GPU, then time.
  std::uint32_t kernel = 0;  // Index into Profile::kernels, for Kind::kernel.
  std::uint32_t range = 0;
  std::uint32_t process = 0;
  std::uint32_t device = 0;
  std::uint32_t stream = 0;
  Kind kind = Kind::kernel;
  bool measured = false;
  std::uint8_t ranges_opened = 0;  // See Timing.
  std::uint32_t context = 0;       // Index into Profile::frames.
};

// Fusable kernels that ran one after another on a stream, every time that they did.
struct Chain {
  std::vector<std::size_t> kernels;  // Empty for all the chains that were too many to list.
  std::uint64_t runs = 0;
  std::uint64_t launches = 0;
  std::uint64_t total_ns = 0;
  std::uint64_t longest_ns = 0;  // The sum of each run's longest kernel.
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
  std::vector<CallFrame> frames = {CallFrame{}};
  std::vector<Succession> successions;
  std::vector<Kernel> kernels;
  std::vector<Sampling> samplings;
  std::vector<Skipped> skipped;
  std::vector<Span> spans;
  std::vector<RangeTime> range_times;  // By range. It may end early.
  std::vector<StepSeries> steps;
  std::uint64_t traced_launches = 0;  // Above every Span::launch.
  std::uint64_t spans_left_out = 0;   // Launches that BuildOptions::longest_spans dropped.
  std::vector<Chain> chains;
};

}  // namespace lightgap
