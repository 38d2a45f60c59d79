#include "collector/analysis/roofline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "collector/analysis/architecture.hpp"
#include "collector/analysis/evidence.hpp"
#include "collector/analysis/statistics.hpp"
#include "collector/analysis/traffic.hpp"

namespace lightgap::analysis {
namespace {

constexpr std::string_view kTensorPrefix = "sm__ops_path_tensor_";
constexpr double kStrayShare = 0.01;

// How instruction names spell a precision, and how many values one instruction works on.
struct Format {
  char letter;
  double values;
};

Format format_of(std::string_view precision) {
  if (precision == "fp16") return {'h', 2};
  return {precision == "fp32" ? 'f' : 'd', 1};
}

struct TensorPath {
  double operations = 0;
  std::optional<double> peak_per_cycle;

  double use() const { return operations / peak_per_cycle.value_or(1e300); }
};

// A counter whose name does not mention sparsity gives the sparse peak, twice what dense work can reach.
bool has_sparse_peak(std::string_view counter, const Device& device) {
  const auto mentions = [&](std::string_view word) { return counter.find(word) != std::string_view::npos; };
  return attribute_of(device, "compute_capability_major") >= 8 && !mentions("sparsity") &&
         !mentions("fp64") && !mentions("int1");
}

// The operand type that is nearest its own peak. The counters overlap, so they cannot be added.
std::optional<TensorPath> busiest_tensor_path(const Metrics& metrics, const Device& device) {
  const auto cycles = product(counted_seconds(metrics), sm_clock(metrics));
  std::optional<TensorPath> busiest;
  for (auto at = metrics.lower_bound(kTensorPrefix);
       at != metrics.end() && at->first.starts_with(kTensorPrefix); ++at) {
    const auto& [counter, operations] = *at;
    if (!counter.ends_with(".sum") || operations <= 0) continue;
    TensorPath path{operations, first_positive(metrics, {counter + ".peak_sustained"})};
    const auto dense_peak = quotient(path.peak_per_cycle, 2);
    const bool beyond_dense = cycles && operations > product(dense_peak, cycles);
    if (has_sparse_peak(counter, device) && !beyond_dense) path.peak_per_cycle = dense_peak;
    if (!busiest || path.use() > busiest->use()) busiest = path;
  }
  return busiest;
}

std::optional<double> recorded_peak_per_cycle(const Metrics& metrics, const Device& device,
                                              std::string_view precision) {
  if (precision == "tensor")
    return busiest_tensor_path(metrics, device).value_or(TensorPath{}).peak_per_cycle;
  const Format format = format_of(precision);
  const std::string metric =
      fmt::format("sm__sass_thread_inst_executed_op_{}fma_pred_on.sum.peak_sustained", format.letter);
  return product(first_positive(metrics, {metric}), 2 * format.values);
}

std::optional<double> architectural_peak_per_cycle(const Device& device, std::string_view precision) {
  const auto sms = attribute_of(device, "multiprocessor_count");
  if (precision == "tensor")
    return product(sms, attribute_of(device, "tensor_operations_per_multiprocessor"));
  const auto fp32 = product(product(sms, attribute_of(device, "fp32_lanes_per_multiprocessor")), 2);
  if (precision == "fp64")
    return quotient(fp32, attribute_of(device, "single_to_double_precision_perf_ratio"));
  // The FP16 rate differs between chips of one compute capability.
  return precision == "fp32" ? fp32 : std::nullopt;
}

RooflinePoint point_of(std::string_view precision, double achieved, double peak, const Traffic& traffic) {
  RooflinePoint point{.precision = std::string(precision),
                      .level = traffic.level,
                      .intensity = achieved / *traffic.bytes_per_second,
                      .achieved_per_second = achieved,
                      .peak_per_second = peak,
                      .peak_bytes_per_second = *traffic.peak_bytes_per_second,
                      .ridge = peak / *traffic.peak_bytes_per_second};
  point.memory_side = point.intensity < point.ridge;
  point.pct_of_roof = 100 * achieved / std::min(peak, point.intensity * point.peak_bytes_per_second);
  return point;
}

}  // namespace

std::optional<InstructionRate> instruction_rate(const Metrics& metrics, std::string_view instruction) {
  std::optional<InstructionRate> best;
  const auto consider = [&](std::string metric, std::optional<double> scale) {
    const auto rate = product(value_of(metrics, metric), scale);
    if (rate && (!best || (best->per_second <= 0 && *rate > 0))) best = {*rate, std::move(metric)};
  };
  for (const char* unit : {"smsp", "sm"}) {
    const std::string counter =
        fmt::format("{}__sass_thread_inst_executed_op_{}_pred_on.sum", unit, instruction);
    consider(counter, quotient(1, counted_seconds(metrics)));
    consider(counter + ".per_cycle_elapsed", sm_clock(metrics));
    consider(counter + ".per_second", 1);
  }
  return best;
}

std::optional<double> achieved_operations(const Metrics& metrics, const Device& device,
                                          std::string_view precision) {
  if (precision == "tensor") {
    const auto path = busiest_tensor_path(metrics, device);
    return path ? quotient(path->operations, counted_seconds(metrics)) : std::nullopt;
  }
  const Format format = format_of(precision);
  std::optional<double> operations;
  for (const auto& [kind, each] : {std::pair("add", 1), std::pair("mul", 1), std::pair("fma", 2)}) {
    const auto rate = instruction_rate(metrics, format.letter + std::string(kind));
    if (rate) add_to(operations, rate->per_second * each * format.values);
  }
  return operations;
}

std::optional<double> peak_operations(const Metrics& metrics, const Device& device,
                                      std::string_view precision) {
  const auto per_cycle = either(recorded_peak_per_cycle(metrics, device, precision),
                                architectural_peak_per_cycle(device, precision));
  return product(per_cycle, either(sm_clock(metrics), product(attribute_of(device, "clock_rate"), 1000)));
}

std::vector<RooflinePoint> roofline_of(const Metrics& metrics, const Device& device) {
  std::vector<RooflinePoint> points;
  if (!counted_seconds(metrics) && !sm_clock(metrics)) return points;
  std::map<std::string_view, double> rates;
  double fastest = 0;
  for (const std::string_view precision : kPrecisions) {
    fastest =
        std::max(fastest, rates[precision] = achieved_operations(metrics, device, precision).value_or(0));
  }
  for (const auto& [precision, achieved] : rates) {
    // Compilers use a few FP16 instructions just to move constants.
    if (achieved <= (precision == "fp16" ? kStrayShare * fastest : 0)) continue;
    const auto peak = peak_operations(metrics, device, precision);
    for (const Traffic& traffic : {l1_traffic(metrics), l2_traffic(metrics), dram_traffic(metrics, device)}) {
      if (peak > 0 && traffic.bytes_per_second > 0 && traffic.peak_bytes_per_second > 0) {
        points.push_back(point_of(precision, achieved, *peak, traffic));
      }
    }
  }
  return points;
}

}  // namespace lightgap::analysis
