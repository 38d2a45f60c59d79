#include "collector/analysis/traffic.hpp"

#include "collector/analysis/architecture.hpp"
#include "collector/analysis/constituents.hpp"
#include "collector/analysis/evidence.hpp"

namespace lightgap::analysis {
namespace {

// Exports round percentages to two places, so a smaller one gives too rough a peak.
constexpr double kLeastUsablePercent = 1;

std::optional<double> peak_from_share(std::optional<double> rate, std::optional<double> pct_of_peak) {
  return pct_of_peak >= kLeastUsablePercent && rate > 0 ? product(rate, 100 / *pct_of_peak) : std::nullopt;
}

std::optional<double> both(const Metrics& metrics, std::string_view read, std::string_view written) {
  return metrics.contains(read) && metrics.contains(written) ? sum_of(metrics, {read, written})
                                                             : std::nullopt;
}

std::optional<double> dram_bytes(const Metrics& metrics) {
  std::optional<double> bytes = value_of(metrics, "dram__bytes.sum");
  bytes = either(bytes, both(metrics, "dram__bytes_read.sum", "dram__bytes_write.sum"));
  bytes = either(bytes, both(metrics, "dram__bytes_op_read.sum", "dram__bytes_op_write.sum"));
  return either(bytes, product(value_of(metrics, "dram__bytes.sum.per_second"), counted_seconds(metrics)));
}

std::optional<double> dram_peak(const Metrics& metrics, const Device& device) {
  const auto measured = product(first_positive(metrics, {"dram__bytes.sum.peak_sustained"}),
                                first_positive(metrics, {"dram__cycles_elapsed.avg.per_second"}));
  // The clock is in kHz, the width is in bits, and data moves on both edges of the clock.
  const auto kilobits =
      product(attribute_of(device, "memory_clock_rate"), attribute_of(device, "global_memory_bus_width"));
  return either(measured, product(kilobits, 2 * 1000.0 / 8));
}

}  // namespace

std::optional<double> sm_clock(const Metrics& metrics) {
  return first_positive(metrics, {"sm__cycles_elapsed.avg.per_second", "smsp__cycles_elapsed.avg.per_second",
                                  "gpc__cycles_elapsed.avg.per_second"});
}

Traffic l1_traffic(const Metrics& metrics) {
  const auto sectors = either(value_of(metrics, "l1tex__t_sectors.sum"),
                              sum_of(metrics, {"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
                                               "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
                                               "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum",
                                               "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum"}));
  const auto bytes = either(value_of(metrics, "l1tex__t_bytes.sum"), product(sectors, kSectorBytes));
  const auto per_cycle =
      first_positive(metrics, {"l1tex__t_bytes.sum.peak_sustained",
                               "derived__l1tex__lsu_writeback_bytes_mem_lg.sum.peak_sustained",
                               "derived__l1tex__lsu_writeback_bytes_mem_lgds.sum.peak_sustained"});
  const auto clock =
      either(first_positive(metrics, {"l1tex__cycles_elapsed.avg.per_second"}), sm_clock(metrics));
  return {"L1", bytes, quotient(bytes, counted_seconds(metrics)), product(per_cycle, clock)};
}

Traffic l2_traffic(const Metrics& metrics) {
  const auto bytes = either(value_of(metrics, "lts__t_bytes.sum"),
                            product(value_of(metrics, "lts__t_sectors.sum"), kSectorBytes));
  const auto rate = quotient(bytes, counted_seconds(metrics));
  const auto per_cycle =
      either(first_positive(metrics, {"lts__t_bytes.sum.peak_sustained"}),
             product(first_positive(metrics, {"lts__t_sectors.sum.peak_sustained"}), kSectorBytes));
  const auto peak = product(per_cycle, first_positive(metrics, {"lts__cycles_elapsed.avg.per_second"}));
  const auto pct = value_of(metrics, "lts__t_sectors.avg.pct_of_peak_sustained_elapsed");
  return {"L2", bytes, rate, either(peak, peak_from_share(rate, pct))};
}

Traffic dram_traffic(const Metrics& metrics, const Device& device) {
  const auto bytes = dram_bytes(metrics);
  const auto rate =
      either(value_of(metrics, "dram__bytes.sum.per_second"), quotient(bytes, counted_seconds(metrics)));
  const auto pct = first_positive(metrics, {"gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
                                            "dram__throughput.avg.pct_of_peak_sustained_elapsed"});
  return {"DRAM", bytes, rate, either(dram_peak(metrics, device), peak_from_share(rate, pct))};
}

std::vector<MemoryLevel> memory_levels_of(const KernelReport& row, const Device& device) {
  std::vector<MemoryLevel> levels;
  const auto add = [&](const Traffic& traffic, const Constituent* busiest, std::optional<double> hit_rate) {
    if (!busiest && !traffic.bytes && !traffic.bytes_per_second && !hit_rate) return;
    levels.push_back({traffic.level, busiest ? std::optional(busiest->pct) : std::nullopt, traffic.bytes,
                      traffic.bytes_per_second, hit_rate});
  };
  add(l1_traffic(row.metrics), busiest_of(row, {Unit::l1_requests, Unit::l1}),
      value_of(row.metrics, kL1HitRate));
  add(l2_traffic(row.metrics), busiest_of(row, {Unit::l2, Unit::atomics}), value_of(row.metrics, kL2HitRate));
  add(dram_traffic(row.metrics, device), busiest_of(row, {Unit::dram}), std::nullopt);
  return levels;
}

}  // namespace lightgap::analysis
