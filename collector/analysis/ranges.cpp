#include "collector/analysis/ranges.hpp"

#include <algorithm>
#include <map>

#include "collector/analysis/evidence.hpp"
#include "collector/analysis/statistics.hpp"

namespace lightgap::analysis {
namespace {

using KernelLaunches = std::vector<std::pair<std::size_t, std::uint64_t>>;

// Each usage at its own mean duration where it has one, scaled so that together they make the kernel's total.
std::vector<std::optional<double>> usage_times(const Kernel& kernel, const KernelReport& row) {
  std::vector<std::optional<double>> times(kernel.usage.size());
  const auto mean = quotient(row.total_ns, static_cast<double>(row.launches));
  if (!mean) return times;
  double sum = 0;
  for (std::size_t at = 0; at < times.size(); ++at) {
    const Usage& usage = kernel.usage[at];
    const auto own_mean = quotient(static_cast<double>(usage.timed_ns), static_cast<double>(usage.timed));
    times[at] = own_mean.value_or(*mean) * static_cast<double>(std::max(usage.launches, usage.timed));
    sum += *times[at];
  }
  for (auto& time : times) time = *time * quotient(row.total_ns, sum).value_or(1);
  return times;
}

// Sorts by kernel, and adds up the entries of each.
void coalesce(KernelLaunches& entries) {
  std::sort(entries.begin(), entries.end());
  KernelLaunches distinct;
  for (const auto& [kernel, launches] : entries) {
    if (distinct.empty() || distinct.back().first != kernel) distinct.emplace_back(kernel, 0);
    distinct.back().second += launches;
  }
  entries = std::move(distinct);
}

struct Node {
  RangeReport report;
  WeightedSol sol;
  std::vector<std::size_t> children;  // Last first.

  void add(std::size_t kernel, const KernelReport& row, std::uint64_t launches, std::optional<double> time) {
    report.launches += launches;
    report.kernel_launches.emplace_back(kernel, launches);
    add_to(report.total_ns, time);
    add_to(report.recoverable_ns, product(time, quotient(row.recoverable_ns, row.total_ns)));
    if (row.verdict) sol.add(row, time, launches);
  }

  void absorb(const Node& child) {
    report.launches += child.report.launches;
    report.kernel_launches.insert(report.kernel_launches.end(), child.report.kernel_launches.begin(),
                                  child.report.kernel_launches.end());
    add_to(report.total_ns, child.report.total_ns);
    add_to(report.recoverable_ns, child.report.recoverable_ns);
    sol.merge(child.sol);
  }

  RangeReport finish(std::size_t range, std::optional<double> total_ns) {
    report.range = range;
    report.time_share_pct = percent_of(report.total_ns, total_ns);
    report.compute_pct = sol.compute_pct();
    report.memory_pct = sol.memory_pct();
    report.verdict = classify(report.compute_pct, report.memory_pct);
    return std::move(report);
  }
};

std::vector<Node> tree_of(const Profile& profile, std::span<const KernelReport> kernel_rows) {
  std::vector<Node> nodes(profile.ranges.size());
  for (std::size_t index = 0; index < profile.kernels.size(); ++index) {
    const Kernel& kernel = profile.kernels[index];
    if (kernel.kind == Kernel::Kind::graph) continue;
    const auto times = usage_times(kernel, kernel_rows[index]);
    for (std::size_t at = 0; at < times.size(); ++at) {
      const Usage& usage = kernel.usage[at];
      const std::uint64_t launches = std::max(usage.launches, usage.timed);
      if (launches > 0) nodes[usage.range].add(index, kernel_rows[index], launches, times[at]);
    }
  }
  // Children come after their parents, so one sweep from the end completes each node before its parent.
  for (std::size_t index = nodes.size() - 1; index > 0; --index) {
    if (nodes[index].report.launches == 0) continue;
    coalesce(nodes[index].report.kernel_launches);
    const std::size_t parent = profile.ranges[index].parent;
    nodes[parent].children.push_back(index);
    if (parent != 0) nodes[parent].absorb(nodes[index]);
  }
  return nodes;
}

std::string label_of(const Range& range) {
  return range.domain.empty() ? range.name : range.domain + "@" + range.name;
}

void set_skew(std::vector<RankReport>& ranks) {
  std::map<std::string, std::vector<double>> times_by_job;
  for (const RankReport& rank : ranks) times_by_job[rank.job].push_back(rank.compute_ns);
  std::map<std::string, double> median_by_job;
  for (const auto& [job, times] : times_by_job) median_by_job[job] = median_of(times);
  for (RankReport& rank : ranks) {
    const double median = median_by_job[rank.job];
    rank.skew_pct = percent_of(rank.compute_ns - median, median).value_or(0);
  }
}

}  // namespace

std::vector<RangeReport> ranges_of(const Profile& profile, std::span<const KernelReport> kernel_rows,
                                   std::optional<double> total_ns) {
  std::vector<Node> nodes = tree_of(profile, kernel_rows);
  std::vector<RangeReport> ranges;
  std::vector<std::size_t> pending = nodes[0].children;
  while (!pending.empty()) {
    const std::size_t index = pending.back();
    pending.pop_back();
    RangeReport range = nodes[index].finish(index, total_ns);
    range.path += label_of(profile.ranges[index]);
    for (const std::size_t child : nodes[index].children) {
      nodes[child].report.path = range.path + "/";
      nodes[child].report.depth = range.depth + 1;
      pending.push_back(child);
    }
    ranges.push_back(std::move(range));
  }
  if (!ranges.empty() && nodes[0].report.launches > 0) {
    nodes[0].report.path = "(outside any range)";
    ranges.push_back(nodes[0].finish(0, total_ns));
  }
  return ranges;
}

void refer_to_rows(Report& report) {
  std::vector<std::optional<std::size_t>> row_of_kernel(report.profile->kernels.size());
  for (std::size_t row = 0; row < report.kernels.size() && report.group_by != GroupBy::launch; ++row) {
    for (const std::size_t kernel : report.kernels[row].kernels) row_of_kernel[kernel] = row;
  }
  for (RangeReport& range : report.ranges) {
    std::erase_if(range.kernel_launches, [&](const auto& entry) { return !row_of_kernel[entry.first]; });
    for (auto& entry : range.kernel_launches) entry.first = *row_of_kernel[entry.first];
    coalesce(range.kernel_launches);
  }
}

std::vector<RankReport> ranks_of(const Profile& profile, std::span<const KernelReport> kernel_rows) {
  std::map<std::pair<std::string, int>, RankReport> by_job_and_rank;
  for (std::size_t index = 0; index < profile.kernels.size(); ++index) {
    const Kernel& kernel = profile.kernels[index];
    if (kernel.kind == Kernel::Kind::graph) continue;
    const auto times = usage_times(kernel, kernel_rows[index]);
    for (std::size_t at = 0; at < times.size(); ++at) {
      if (kernel.usage[at].process >= profile.processes.size()) continue;
      const Process& process = profile.processes[kernel.usage[at].process];
      if (!process.rank || !times[at]) continue;
      RankReport& rank =
          by_job_and_rank
              .try_emplace({process.job, *process.rank}, RankReport{*process.rank, process.host, process.job})
              .first->second;
      (kernel.kind == Kernel::Kind::communication ? rank.communication_ns : rank.compute_ns) += *times[at];
    }
  }
  std::vector<RankReport> ranks;
  for (auto& [key, rank] : by_job_and_rank) ranks.push_back(std::move(rank));
  set_skew(ranks);
  return ranks;
}

}  // namespace lightgap::analysis
