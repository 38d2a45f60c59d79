#include "collector/build/steps/step_finder.hpp"

#include <algorithm>

namespace lightgap::stepping {
namespace {

constexpr std::size_t kSmallestBatch = 8192;
constexpr std::size_t kLargestWindow = 1U << 20U;  // For steps that the program marks.
constexpr std::size_t kNewsToRelearn = 4;
constexpr std::size_t kMostWindowsSkipped = 32;

// True the first time.
bool meets(std::vector<bool>& met, std::size_t index) {
  if (index >= met.size()) met.resize(index + 1);
  if (met[index]) return false;
  met[index] = true;
  return true;
}

bool marks_steps(RangeRole role) { return role == RangeRole::annotation || role == RangeRole::step; }

// What a measured launch would have taken if it had been left alone.
std::uint64_t usual_duration_ns(const Op& op, const Vocabulary& words) {
  const SiteRecord& site = words.record().sites.at(words.sites[op.site].id);
  return site.timed > 0 ? site.timed_ns / site.timed : op.end_ns - op.start_ns;
}

Op op_of(const ObservedOperation& observed, std::uint32_t site) {
  const events::Operation& operation = observed.operation;
  return {operation.start_ns,
          operation.start_ns + operation.duration_ns,
          observed.idle_before_ns,
          site,
          static_cast<std::uint16_t>(operation.stream),
          operation.ranges_opened,
          static_cast<std::uint8_t>(operation.after_sync ? Op::kAfterSync : 0)};
}

}  // namespace

void StepFinder::add(std::span<const ObservedOperation> operations, Vocabulary& words,
                     const HostRanges& host) {
  while (!operations.empty()) {
    const std::size_t room = std::max(due_at_, window_.size() + 1) - window_.size();
    std::size_t taken =
        follows_pause_ ? 0 : add_plain_ones(operations.first(std::min(room, operations.size())), words);
    if (taken < std::min(room, operations.size())) add_with_care(operations[taken++], words);
    operations = operations.subspan(taken);
    if (window_.size() >= due_at_) take_steps(words, host, false);
  }
}

// Up to the first that is measured, enters a range, or is of a site that needs care.
std::size_t StepFinder::add_plain_ones(std::span<const ObservedOperation> operations,
                                       const Vocabulary& words) {
  const std::span<const std::uint32_t> indices = words.sites_by_id();
  const std::span<const SiteWords> sites = words.sites;
  const std::uint32_t range = previous_range_;
  std::size_t taken = 0;
  for (const ObservedOperation& observed : operations) {
    const events::Operation& operation = observed.operation;
    if (operation.site >= indices.size() || indices[operation.site] == 0) break;
    const std::uint32_t index = indices[operation.site] - 1;
    if (sites[index].needs_care || sites[index].range != range || operation.ranges_opened != 0 ||
        operation.measured)
      break;
    // In place, since copying what was just stored field by field stalls the processor.
    window_.emplace_back() = op_of(observed, index);
    ++taken;
  }
  return taken;
}

void StepFinder::add_with_care(const ObservedOperation& observed, Vocabulary& words) {
  Op op = op_of(observed, words.site_index(observed.operation.site, observed.site, observed.work));
  take_care_of(op, observed.operation, words);
  window_.push_back(op);
}

void StepFinder::take_care_of(Op& op, const events::Operation& operation, Vocabulary& words) {
  const SiteWords& site = words.sites[op.site];
  if (site.needs_care) meet(op, words);
  if (operation.measured) op.flags |= Op::kMeasured | Op::kDisturbed;
  if (std::exchange(follows_pause_, false)) op.flags |= Op::kDisturbed;
  is_untidy_ = is_untidy_ || operation.measured || site.burst != 0;
  if (site.graph != 0 &&
      operation.graph_launch != std::exchange(previous_graph_launch_, operation.graph_launch)) {
    const auto [latest, is_new] = latest_graph_launches_.try_emplace(site.graph, operation.graph_launch);
    if (is_new || std::exchange(latest->second, operation.graph_launch) != operation.graph_launch)
      op.flags |= Op::kBeginsGraph;
    if (!std::exchange(has_graph_flags_, true)) news_ += kNewsToRelearn;
  }
  if (site.range != previous_range_ || op.ranges_opened != 0) settle_entries(op, words);
}

void StepFinder::meet(Op& op, Vocabulary& words) {
  SiteWords& site = words.sites[op.site];
  site.needs_care = site.graph != 0 || site.burst != 0;
  if (meets(met_shapes_, site.token(Likeness::shape))) op.flags |= Op::kFirstOfKernel;
  const std::size_t earlier_news = news_;
  if (meets(met_names_, site.token(Likeness::name))) ++news_;
  for (std::uint32_t at = words.ranges[site.range].folded; at != 0 && meets(met_ranges_, at);
       at = words.folded[at].parent)
    news_ += words.folded[at].role == RangeRole::none ? 1 : kNewsToRelearn;
  if (news_ != earlier_news) latest_news_at_ = window_.size();
}

// Launches say which of their thread's push/pop ranges are new. For start/end ranges, and for those that a
// graph's nodes were captured under, only a change of path tells.
void StepFinder::settle_entries(Op& op, const Vocabulary& words) {
  const SiteWords& site = words.sites[op.site];
  const std::uint32_t depth = words.ranges[site.range].depth;
  has_entry_flags_ = has_entry_flags_ || op.ranges_opened != 0;
  entries_.resize(words.ranges.size());
  const bool is_later_node =
      site.graph != 0 && !window_.empty() && words.sites[window_.back().site].graph == site.graph;
  std::uint32_t opened = std::min<std::uint32_t>(op.ranges_opened, depth);
  std::uint32_t levels = 1;
  for (std::uint32_t at = site.range; at != 0; at = words.ranges[at].parent, ++levels) {
    const RangeWords& range = words.ranges[at];
    const bool goes_by_path = range.start_end || is_later_node || !has_entry_flags_;
    if (entries_[at] == 0 || (goes_by_path && !words.is_within(previous_range_, at)))
      opened = std::max(opened, levels);
    // Every thread's launches are in a profiler's step.
    if (range.step_number && entries_[at] > 0) {
      opened = std::min(opened, levels - 1);
      break;
    }
  }
  op.ranges_opened = static_cast<std::uint8_t>(opened);
  for (std::uint32_t at = site.range; opened > 0; at = words.ranges[at].parent, --opened) ++entries_[at];
  previous_range_ = site.range;
}

// Takes tuners' launches out, as idle time before what follows them.
void StepFinder::tidy_window(const Vocabulary& words, bool is_last) {
  if (is_last && is_whole_run_ && !has_graph_flags_) mark_graph_launches(words);
  if (!std::exchange(is_untidy_, false)) return;
  std::size_t kept = 0;
  Op taken{};
  for (Op op : window_) {
    const SiteWords& site = words.sites[op.site];
    if (site.burst != 0 && words.record().lead_ins_by_tuned_burst.contains(site.burst)) {
      taken.idle_ns += op.idle_ns + ((op.flags & Op::kMeasured) != 0 ? 0 : op.end_ns - op.start_ns);
      taken.ranges_opened = std::max(taken.ranges_opened, op.ranges_opened);
      taken.flags = Op::kAfterTuning;
      continue;
    }
    if ((op.flags & Op::kMeasured) != 0) op.end_ns = op.start_ns + usual_duration_ns(op, words);
    op.idle_ns += taken.idle_ns;
    op.flags |= taken.flags;
    op.ranges_opened = static_cast<std::uint8_t>(std::min<std::uint32_t>(
        std::max(op.ranges_opened, taken.ranges_opened), words.ranges[site.range].depth));
    taken = {};
    window_[kept++] = op;
  }
  window_.resize(kept);
}

// A source may count a graph's launches without saying where each begins.
void StepFinder::mark_graph_launches(const Vocabulary& words) {
  struct Graph {
    std::uint64_t nodes = 0;
    std::uint64_t launches = 0;
    std::uint64_t seen = 0;
  };
  std::map<events::Id, Graph> graphs;
  for (const Op& op : window_) {
    if (words.sites[op.site].graph != 0) ++graphs[words.sites[op.site].graph].nodes;
  }
  if (graphs.empty()) return;
  for (const auto& [id, site] : words.record().sites) {
    if (const auto graph = graphs.find(site.work); graph != graphs.end())
      graph->second.launches += site.counted;
  }
  for (Op& op : window_) {
    if (words.sites[op.site].graph == 0) continue;
    Graph& graph = graphs[words.sites[op.site].graph];
    if (graph.launches > 0 && graph.nodes % graph.launches == 0 &&
        graph.seen++ % (graph.nodes / graph.launches) == 0)
      op.flags |= Op::kBeginsGraph;
  }
}

// A range that is called a step has not yet been entered often enough to tell.
bool StepFinder::awaits_a_long_step(const Vocabulary& words) const {
  if (window_.empty() || window_.size() >= kLargestWindow) return false;
  std::uint32_t outermost = 0;
  for (std::uint32_t at = words.ranges[words.sites[window_.back().site].range].folded; at != 0;
       at = words.folded[at].parent) {
    if (marks_steps(words.folded[at].role)) outermost = at;
  }
  std::uint64_t entries = 0;
  for (std::size_t range = 0; range < entries_.size(); ++range)
    entries += words.ranges[range].folded == outermost ? entries_[range] : 0;
  return outermost != 0 && entries < 3;
}

void StepFinder::take_steps(const Vocabulary& words, const HostRanges& host, bool is_last) {
  const bool is_full = window_.size() >= kWindow;
  const bool has_news = news_ >= kNewsToRelearn;
  const bool is_to_learn = !marker_ || has_news;
  due_at_ = std::max(kWindow, 2 * window_.size());
  if (!is_last && is_to_learn && !is_full) due_at_ = kWindow;
  if (!is_last && is_to_learn && (!is_full || awaits_a_long_step(words))) return;
  tidy_window(words, is_last);

  const WindowEnds ends{.is_first = !begins_with_step_, .is_last = is_last};
  if (is_to_learn && (has_news || windows_to_skip_ == 0)) {
    std::optional<Marker> learned = learn_marker(window_, words, ends);
    windows_to_skip_ =
        learned ? 0
                : std::min(std::size_t{1} << std::min<std::size_t>(failures_, 16), kMostWindowsSkipped) - 1;
    failures_ = learned ? 0 : failures_ + 1;
    // A short last window says less than the marker that has held so far.
    if (learned && (!marker_ || is_full || learned->source < marker_->source)) marker_ = std::move(learned);
    // What came late in the window has not shown its pattern yet.
    news_ = 4 * latest_news_at_ > window_.size() && has_news ? kNewsToRelearn : 0;
  } else if (is_to_learn) {
    --windows_to_skip_;
  }

  std::vector<Stretch> stretches;
  if (marker_) stretches = cut(window_, words, *marker_, ends);
  std::size_t taken = stretches.empty() ? 0 : stretches.back().end;
  const bool may_wait = marker_ && window_.size() < (marker_->anchors.empty() ? kLargestWindow : kWindow);
  if (!is_last && taken == 0 && may_wait) return;
  begins_with_step_ = taken > 0;
  if (taken == 0) {
    marker_.reset();
    taken = is_last ? window_.size() : window_.size() / 2;
    stretches = {{0, taken}};
  }
  ledger_.add(window_, stretches, marker_ ? marker_->source : StepSource::repetition, words, host);
  window_.erase(window_.begin(), window_.begin() + static_cast<std::ptrdiff_t>(taken));
  latest_news_at_ -= std::min(latest_news_at_, taken);
  is_whole_run_ = false;
  // Small batches stay in the processor's cache.
  const std::size_t steps = std::max<std::size_t>(steps_in(stretches), 1);
  due_at_ = window_.size() + std::clamp(8 * taken / steps, kSmallestBatch, kWindow / 2);
}

std::optional<StepSeries> StepFinder::conclude(const Vocabulary& words, const HostRanges& host) {
  take_steps(words, host, true);
  return ledger_.conclude(words);
}

}  // namespace lightgap::stepping
