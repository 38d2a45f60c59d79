#pragma once

// Finds the steps of one GPU while its launches stream past. It holds one window of them to learn what marks
// a step, and from then on only a few steps, until the program starts to do something new.

#include "collector/build/observer.hpp"
#include "collector/build/steps/ledger.hpp"

namespace lightgap::stepping {

class StepFinder {
 public:
  explicit StepFinder(const std::optional<StepSelection>& selection) : ledger_(selection) {}

  void add(std::span<const ObservedOperation> operations, Vocabulary& words, const HostRanges& host);

  void note_pause() { follows_pause_ = true; }

  std::optional<StepSeries> conclude(const Vocabulary& words, const HostRanges& host);

  // How often each range of the vocabulary was entered to launch something here.
  const std::vector<std::uint64_t>& entries() const { return entries_; }

  // The start of the earliest launch that it still holds.
  std::uint64_t holds_since_ns() const {
    return window_.empty() ? 0 : window_.front().start_ns - window_.front().idle_ns;
  }

 private:
  static constexpr std::size_t kWindow = 1U << 17U;

  std::size_t add_plain_ones(std::span<const ObservedOperation> operations, const Vocabulary& words);
  void add_with_care(const ObservedOperation& observed, Vocabulary& words);
  void take_care_of(Op& op, const events::Operation& operation, Vocabulary& words);
  void meet(Op& op, Vocabulary& words);
  void settle_entries(Op& op, const Vocabulary& words);
  void tidy_window(const Vocabulary& words, bool is_last);
  void mark_graph_launches(const Vocabulary& words);
  bool awaits_a_long_step(const Vocabulary& words) const;
  void take_steps(const Vocabulary& words, const HostRanges& host, bool is_last);

  StepLedger ledger_;
  std::vector<Op> window_;
  std::size_t due_at_ = kWindow;
  std::optional<Marker> marker_;
  bool begins_with_step_ = false;
  bool is_whole_run_ = true;  // Nothing has left the window.
  bool is_untidy_ = false;

  // Kernels and ranges that are new since the marker was learned. With enough of them, it is learned again.
  std::size_t news_ = 0;
  std::size_t latest_news_at_ = 0;  // In the window.
  std::size_t failures_ = 0;        // To learn, in a row.
  std::size_t windows_to_skip_ = 0;

  bool follows_pause_ = false;
  bool has_entry_flags_ = false;
  bool has_graph_flags_ = false;
  std::uint32_t previous_range_ = 0;
  std::uint32_t previous_graph_launch_ = 0;
  std::map<events::Id, std::uint32_t> latest_graph_launches_;  // By graph.
  std::vector<bool> met_names_;
  std::vector<bool> met_shapes_;
  std::vector<bool> met_ranges_;  // Folded.
  std::vector<std::uint64_t> entries_;
};

}  // namespace lightgap::stepping
