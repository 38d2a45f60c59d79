#include "agent/measure/schedule.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace lightgap::agent {
namespace {

constexpr std::uint32_t kMostEmptyResults = 3;
constexpr std::size_t kMostDeferred = 32;
constexpr double kKeptPerAging = 0.9;
constexpr std::uint32_t kKernelsPerSurvey = 256;

// These run undisturbed, so that a kernel has a time however short the run. They are unevenly spaced, so
// that they do not all fall on one place in the program's loop.
bool is_left_for_timing(const Kernel& kernel) {
  const std::uint64_t launch = kernel.launches + 1;
  return launch == 3 || launch == 6 || launch == 10;
}

auto identity_of(const Kernel& kernel) { return std::tuple(kernel.symbol, kernel.device, kernel.shape); }

double mean_ns(const Kernel& kernel) {
  const std::uint64_t timed = kernel.timed;
  if (timed == 0) return kernel.progress.counter_duration_ns;
  return static_cast<double>(kernel.timed_ns) / static_cast<double>(timed);
}

double time_ns(const Kernel& kernel) { return mean_ns(kernel) * static_cast<double>(kernel.launches); }

double recent_ns(const Kernel& kernel) {
  const Progress& progress = kernel.progress;
  return progress.recent_ns +
         mean_ns(kernel) * static_cast<double>(kernel.launches - progress.launches_when_aged);
}

// Each further measurement of a kernel tells less.
double worth_of_measuring(const Kernel& kernel) {
  if (!kernel.wanted || kernel.may_wait) return 0;
  return recent_ns(kernel) / static_cast<double>(1 + kernel.progress.measured) /
         static_cast<double>(1 + kernel.progress.timeouts * kernel.progress.timeouts);
}

std::uint64_t samples_of(const Kernel& kernel, std::size_t group) {
  return group < kernel.progress.group_samples.size() ? kernel.progress.group_samples[group] : 0;
}

std::vector<std::size_t> below(const Kernel& kernel, std::vector<std::size_t> groups, std::uint64_t samples) {
  std::erase_if(groups, [&](std::size_t group) { return samples_of(kernel, group) >= samples; });
  return groups;
}

}  // namespace

Schedule::Schedule(const Options& options, const Catalogue& catalogue)
    : catalogue_(catalogue), per_kernel_(options.per_kernel), launch_count_(options.launch_count) {}

bool Schedule::wants_replay(const Kernel& kernel) const {
  if (!has_quota(kernel) || kernel.progress.empty_results >= kMostEmptyResults) return false;
  const auto known = replays_.find(identity_of(kernel));
  const std::uint64_t replays = known != replays_.end() ? known->second : 0;
  if (per_kernel_) return replays < *per_kernel_;
  // One replay of a graph already covers a launch for each of its nodes.
  return launch_count_ || replays < (kernel.is_container() ? 1 : kDefaultPerKernel);
}

bool Schedule::is_major(const Kernel& kernel) const { return time_ns(kernel) >= kMajorShare * total_ns_; }

std::uint64_t Schedule::rounds_for(const Kernel& kernel) const {
  if (per_kernel_) return *per_kernel_;
  if (launch_count_) return std::numeric_limits<std::uint64_t>::max();
  return is_major(kernel) && kernel.progress.replayed == 0 ? kDefaultPerKernel : 1;
}

std::vector<std::size_t> Schedule::due_groups(const Kernel& kernel, const Rotation& rotation) const {
  const Progress& progress = kernel.progress;
  const bool is_exact = progress.replayed > 0 && !kernel.is_container() && !launch_count_;
  const std::uint64_t rounds = rounds_for(kernel);
  if (is_exact || rounds == 0 || rotation.for_all.empty()) return {};
  if (!has_quota(kernel) || progress.empty_results >= kMostEmptyResults) return {};

  // Only the first group gives a verdict by itself.
  if (samples_of(kernel, rotation.for_all.front()) == 0) return {rotation.for_all.front()};
  std::vector<std::size_t> groups = rotation.for_all;
  if (auto first_round = below(kernel, groups, 1); !first_round.empty()) return first_round;

  if (const auto verdict = progress.verdict(); verdict && !kernel.is_container() && is_major(kernel)) {
    const auto& called_for = rotation.by_verdict[static_cast<std::size_t>(*verdict)];
    groups.insert(groups.end(), called_for.begin(), called_for.end());
  }
  std::uint64_t fewest = rounds;
  for (const std::size_t group : groups) fewest = std::min(fewest, samples_of(kernel, group));
  if (fewest < rounds) return below(kernel, std::move(groups), fewest + 1);
  // The first sample was of the kernel's first launch, which ran cold.
  return per_kernel_ ? std::vector<std::size_t>{} : below(kernel, {rotation.for_all.front()}, 2);
}

std::size_t Schedule::count_takers(const Rotation& rotation, std::size_t group) const {
  std::size_t takers = 0;
  for (std::uint32_t id = catalogue_.sizes().kernels; id > 0 && takers < kMostDeferred; --id) {
    const Kernel& kernel = catalogue_.kernel_at(id);
    if (!kernel.wanted || kernel.progress.measured == 0) continue;
    const std::vector<std::size_t> due = due_groups(kernel, rotation);
    takers += static_cast<std::size_t>(std::count(due.begin(), due.end(), group));
  }
  return takers;
}

std::optional<std::size_t> Schedule::choose_group(const Kernel& kernel, const Rotation& rotation,
                                                  std::optional<std::size_t> configured) {
  const std::vector<std::size_t> due = due_groups(kernel, rotation);
  if (due.empty()) return std::nullopt;
  const bool is_urgent = kernel.progress.measured == 0 || launch_count_;
  if (!is_urgent && is_left_for_timing(kernel)) return std::nullopt;
  if (configured && std::count(due.begin(), due.end(), *configured) != 0) return configured;
  if (configured && !is_urgent) {
    // Each kernel that still needs the configured group gets about one launch in which to come.
    if (!launches_to_defer_) launches_to_defer_ = count_takers(rotation, *configured);
    if (*launches_to_defer_ > 0) {
      --*launches_to_defer_;
      return std::nullopt;
    }
  }
  launches_to_defer_.reset();
  return due.front();
}

void Schedule::survey(bool aging) {
  const std::uint32_t kernels = catalogue_.sizes().kernels;
  double best = 0;
  total_ns_ = 0;
  for (std::uint32_t id = 1; id <= kernels; ++id) {
    Kernel& kernel = catalogue_.kernel_at(id);
    if (kernel.is_transfer()) continue;
    if (!kernel.is_container()) total_ns_ += time_ns(kernel);
    // Launches whose time is not known yet are kept for later.
    if (aging && mean_ns(kernel) > 0) {
      kernel.progress.recent_ns = kKeptPerAging * recent_ns(kernel);
      kernel.progress.launches_when_aged = kernel.launches;
    }
    best = std::max(best, worth_of_measuring(kernel));
  }
  for (std::uint32_t id = 1; id <= kernels; ++id) {
    Kernel& kernel = catalogue_.kernel_at(id);
    kernel.progress.favoured = worth_of_measuring(kernel) >= best / 2;
  }
  measurements_since_survey_ = 0;
}

void Schedule::count_measurement(Kernel& kernel, std::optional<std::size_t> group) {
  Progress& progress = kernel.progress;
  ++progress.measured;
  ++kernel.tally->measured;
  if (group) {
    progress.group_samples.resize(std::max(progress.group_samples.size(), *group + 1));
    ++progress.group_samples[*group];
  } else {
    ++progress.replayed;
    ++replays_[identity_of(kernel)];
  }
  if (++measurements_since_survey_ > catalogue_.sizes().kernels / kKernelsPerSurvey) survey(false);
}

void Schedule::refund_tuning() {
  for (std::uint32_t id = catalogue_.sizes().kernels; id > 0; --id) {
    Kernel& kernel = catalogue_.kernel_at(id);
    if (kernel.tuned.exchange(false)) {
      const Progress spent = std::exchange(kernel.progress, {});
      kernel.tally->measured -= spent.measured;
      replays_[identity_of(kernel)] -= spent.replayed;
    }
    // Any kernel may have been turned away for want of what has now come back.
    if (kernel.kind == Kernel::Kind::kernel && kernel.handle != nullptr && !kernel.may_wait)
      kernel.wanted = true;
  }
}

}  // namespace lightgap::agent
