#include "collector/analysis/stalls.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collector/analysis/evidence.hpp"

namespace lightgap::analysis {
namespace {

struct Reason {
  std::string_view name;
  bool waiting;
  std::string_view label;
  std::string_view advice;
};

constexpr std::string_view kNoWorkNeeded = "Enough warps are ready; only executing fewer instructions helps.";

constexpr Reason kReasons[] = {
    {"long_scoreboard", true, "waiting for global or local memory loads",
     "Keep more loads in flight: issue them early, load 16 bytes at a time, unroll, or prefetch with "
     "asynchronous copies (num_stages in Triton)."},
    {"short_scoreboard", true, "waiting for shared memory or special functions",
     "Keep reused shared memory values in registers, remove bank conflicts, and put independent work "
     "between such an instruction and its use."},
    {"barrier", true, "waiting at a block barrier",
     "Give the warps of a block equal work between barriers, use fewer barriers, or use smaller blocks."},
    {"membar", true, "waiting at a memory fence", "Use fewer fences, or fences of narrower scope."},
    {"sleeping", true, "sleeping or yielding",
     "Shorten the sleeps and spin-waits, or speed up the producer that these warps wait for."},
    {"drain", true, "waiting for stores to finish at exit",
     "Coalesce the final stores and issue them earlier, or give each thread more work."},
    {"lg_throttle", true, "waiting for room in the global memory queue",
     "Issue fewer, wider global accesses, and keep arrays and spills out of local memory."},
    {"mio_throttle", true, "waiting for room in the shared memory queue",
     "Issue fewer, wider shared memory accesses."},
    {"tex_throttle", true, "waiting for room in the texture queue",
     "Issue fewer texture fetches. On chips with slow FP64, this queue also carries FP64 instructions."},
    {"imc_miss", true, "waiting for constants to be fetched",
     "Give each launch more work to spread the first fetch over, or use less constant data."},
    {"gmma", true, "waiting for warp-group matrix instructions",
     "Keep more matrix instructions in flight before waiting for them, or overlap them with a second warp "
     "group."},
    {"no_instruction", false, "waiting for instructions to be fetched",
     "Unroll and inline less, so that the loop fits the instruction cache. In a very short kernel, fuse it "
     "with another."},
    {"wait", false, "waiting for the previous instruction's result",
     "Break dependency chains: use several accumulators, and unroll so that independent instructions "
     "interleave."},
    {"math_pipe_throttle", false, "waiting for a busy math pipe",
     "Move work off the busiest pipe, or use a cheaper type."},
    {"branch_resolving", false, "waiting for a branch target",
     "Unroll tight loops and replace short branches with selects."},
    {"dispatch_stall", false, "held back by the dispatcher",
     "Mix independent instructions of different kinds."},
    {"misc", false, "stalled for other hardware reasons",
     "No change to the source is known to remove this stall."},
    {"not_selected", false, "ready, but another warp was chosen", kNoWorkNeeded},
    {"selected", false, "issuing an instruction", kNoWorkNeeded},
};

// The two families in which exports and CUPTI give stalls, around the reason's name.
constexpr std::string_view kCyclesPrefix = "smsp__average_warps_issue_stalled_";
constexpr std::string_view kCyclesSuffix = "_per_issue_active.ratio";
constexpr std::string_view kPercentPrefix = "smsp__warp_issue_stalled_";
constexpr std::string_view kPercentSuffix = "_per_warp_active.pct";

// No chip has fewer reasons than this.
constexpr std::size_t kAllReasons = 17;

std::vector<Stall> recorded(const Metrics& metrics, std::string_view prefix, std::string_view suffix) {
  std::vector<Stall> stalls;
  const auto first = metrics.lower_bound(prefix);
  if (first == metrics.end() || !first->first.starts_with(prefix)) return stalls;
  for (const Reason& reason : kReasons) {
    const std::string metric = fmt::format("{}{}{}", prefix, reason.name, suffix);
    if (const auto value = value_of(metrics, metric))
      stalls.push_back({metric, std::string(reason.label), *value});
  }
  return stalls;
}

// Shares need the whole: the cycles for each issued instruction, or every reason.
std::vector<Stall> shares_of_cycles(const Metrics& metrics) {
  std::vector<Stall> stalls = recorded(metrics, kCyclesPrefix, kCyclesSuffix);
  double sum = 0;
  for (const Stall& stall : stalls) sum += stall.share_pct;
  const auto latency = first_positive(metrics, {"smsp__average_warp_latency_per_inst_issued.ratio"});
  if (sum <= 0 || (!latency && stalls.size() < kAllReasons)) return {};
  const double whole = std::max(sum, latency.value_or(0));
  for (Stall& stall : stalls) stall.share_pct *= 100 / whole;
  return stalls;
}

const Reason& reason_of(const Stall& stall) {
  return *std::find_if(std::begin(kReasons), std::end(kReasons),
                       [&](const Reason& reason) { return reason.label == stall.label; });
}

}  // namespace

std::vector<Stall> stalls_of(const Metrics& metrics) {
  std::vector<Stall> stalls = shares_of_cycles(metrics);
  if (stalls.empty()) stalls = recorded(metrics, kPercentPrefix, kPercentSuffix);
  std::erase_if(stalls, [](const Stall& stall) { return stall.share_pct <= 0; });
  std::stable_sort(stalls.begin(), stalls.end(),
                   [](const Stall& left, const Stall& right) { return left.share_pct > right.share_pct; });
  return stalls;
}

std::string_view advice_for(const Stall& stall) { return reason_of(stall).advice; }

bool is_waiting(const Stall& stall) { return reason_of(stall).waiting; }

}  // namespace lightgap::analysis
