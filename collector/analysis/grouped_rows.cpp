#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "collector/analysis/evidence.hpp"
#include "collector/analysis/rows.hpp"
#include "collector/analysis/statistics.hpp"

namespace lightgap::analysis {
namespace {

using Members = std::vector<const KernelReport*>;

template <typename Value>
void keep_if_shared(std::optional<Value>& shared, const std::optional<Value>& other) {
  if (shared != other) shared.reset();
}

void join_identity(KernelReport& group, const KernelReport& member) {
  group.kernels.push_back(member.kernels.front());
  if (group.demangled != member.demangled) group.demangled = group.name;
  keep_if_shared(group.grid, member.grid);
  keep_if_shared(group.block, member.block);
  keep_if_shared(group.dynamic_shared_bytes, member.dynamic_shared_bytes);
  keep_if_shared(group.device, member.device);
}

void join_counts(KernelReport& group, const KernelReport& member) {
  group.launches += member.launches;
  group.measured += member.measured;
  if (group.method == Method::trace) group.method = member.method;
  if (group.counter_route.empty()) group.counter_route = member.counter_route;
  group.passes = std::max(group.passes, member.passes);
  add_to(group.total_ns, member.total_ns);
  add_to(group.recoverable_ns, member.recoverable_ns);
}

// Each signal once, and each finding as it stands for the shape with the most to gain.
void join_advice(KernelReport& group, const KernelReport& member) {
  for (const std::string& signal : member.signals) {
    if (std::count(group.signals.begin(), group.signals.end(), signal) == 0) group.signals.push_back(signal);
  }
  for (const Finding& finding : member.findings) {
    const auto same = [&](const Finding& known) { return known.id == finding.id; };
    if (std::any_of(group.findings.begin(), group.findings.end(), same)) continue;
    group.findings.push_back(finding);
    if (member.grid)
      group.findings.back().summary =
          fmt::format("With grid {}: {}", fmt::join(*member.grid, "×"), finding.summary);
  }
}

void join_durations(KernelReport& group, const Profile& profile) {
  Durations traced;
  std::vector<double> counted;
  for (const std::size_t index : group.kernels) {
    traced.merge(profile.kernels[index].durations);
    const std::vector<double> values = settled_values(samples_of(profile.kernels[index]), kDuration);
    counted.insert(counted.end(), values.begin(), values.end());
  }
  if (traced.count() > 0) {
    group.duration_ns = traced.quantile(0.5);
    group.duration_spread = spread_of(traced);
  } else if (!counted.empty()) {
    group.duration_ns = median_of(counted);
    group.duration_spread = spread_of(counted);
    group.duration_from_counters = true;
  }
}

void join_speed_of_light(KernelReport& group, const Members& members) {
  WeightedSol sol;
  for (const KernelReport* member : members) sol.add(*member, member->total_ns, member->launches);
  group.compute_pct = sol.compute_pct();
  group.memory_pct = sol.memory_pct();
  if (group.kind != Kernel::Kind::communication) classify_row(group);
  group.exact = group.verdict && std::all_of(members.begin(), members.end(), [](const KernelReport* member) {
                  return member->exact || !member->verdict;
                });
  for (const KernelReport* member : members) {
    if (!group.limiter && member->verdict == group.verdict) group.limiter = member->limiter;
  }
}

// `members` are ranked.
KernelReport joined_row(const Profile& profile, const Members& members) {
  KernelReport group = blank_row(profile, members.front()->kernels.front());
  group.kernels.clear();
  for (const KernelReport* member : members) {
    join_identity(group, *member);
    join_counts(group, *member);
    join_advice(group, *member);
  }
  join_durations(group, profile);
  join_speed_of_light(group, members);
  return group;
}

// A launch that was measured, traced or both.
struct Launch {
  std::size_t kernel = 0;
  const Sample* sample = nullptr;
  const Span* span = nullptr;
};

// In order of time. A measured launch whose own record was lost comes after the rest.
std::vector<Launch> launches_of(const Profile& profile) {
  std::vector<Launch> launches;
  std::vector<std::vector<std::size_t>> measured_spans(profile.kernels.size());
  for (const Span& span : profile.spans) {
    if (span.kind == Span::Kind::kernel) launches.push_back({span.kernel, nullptr, &span});
  }
  std::stable_sort(launches.begin(), launches.end(), [](const Launch& left, const Launch& right) {
    return left.span->start_ns < right.span->start_ns;
  });
  for (std::size_t at = 0; at < launches.size(); ++at) {
    if (launches[at].span->measured) measured_spans[launches[at].kernel].push_back(at);
  }
  for (std::size_t index = 0; index < profile.kernels.size(); ++index) {
    const Kernel& kernel = profile.kernels[index];
    if (kernel.kind == Kernel::Kind::graph) continue;
    const bool one_for_one = measured_spans[index].size() == kernel.samples.size();
    for (std::size_t at = 0; at < kernel.samples.size(); ++at) {
      Launch& launch =
          one_for_one ? launches[measured_spans[index][at]] : launches.emplace_back(Launch{index});
      launch.sample = &kernel.samples[at];
    }
  }
  std::erase_if(launches, [](const Launch& launch) { return !launch.sample && launch.span->measured; });
  return launches;
}

}  // namespace

void rank(std::vector<KernelReport>& rows) {
  // Rows are large, so their order is found first and each is moved once.
  std::vector<std::size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t left, std::size_t right) {
    const KernelReport& first = rows[left];
    const KernelReport& second = rows[right];
    return std::tie(first.recoverable_ns, first.total_ns, second.launch_id) >
           std::tie(second.recoverable_ns, second.total_ns, first.launch_id);
  });
  std::vector<KernelReport> ranked;
  ranked.reserve(rows.size());
  for (const std::size_t index : order) ranked.push_back(std::move(rows[index]));
  rows = std::move(ranked);
}

std::vector<KernelReport> rows_by_name(const Profile& profile, std::vector<KernelReport> kernel_rows) {
  rank(kernel_rows);
  std::unordered_map<std::string_view, std::size_t> position_of_name;
  std::vector<Members> groups;
  for (const KernelReport& row : kernel_rows) {
    const auto [position, is_new] = position_of_name.emplace(row.name, groups.size());
    if (is_new) groups.emplace_back();
    groups[position->second].push_back(&row);
  }
  std::vector<KernelReport> rows;
  rows.reserve(groups.size());
  for (const Members& members : groups)
    rows.push_back(members.size() == 1 ? *members.front() : joined_row(profile, members));
  return rows;
}

std::vector<KernelReport> rows_by_launch(const Profile& profile,
                                         std::span<const Expectation* const> expectations) {
  const std::vector<Launch> launches = launches_of(profile);
  std::vector<KernelReport> rows;
  rows.reserve(launches.size());
  for (const Launch& launch : launches) {
    KernelReport row = blank_row(profile, launch.kernel);
    row.launches = 1;
    row.launch_id =
        launch.sample && launch.sample->method == Method::imported ? launch.sample->id : rows.size();
    if (launch.sample) {
      judge(row, profile, {launch.sample}, expectations[launch.kernel]);
    } else {
      row.total_ns = row.duration_ns = static_cast<double>(launch.span->duration_ns);
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace lightgap::analysis
