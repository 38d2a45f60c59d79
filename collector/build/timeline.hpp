#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "collector/build/observer.hpp"

namespace lightgap {

// Works out when one GPU was busy and idle, from one process's operations in nearly sorted order, and
// passes them on to the observers, sorted.
class Timeline {
 public:
  // A site's place in this timeline, which is charged with the idle time before its operations.
  using Account = std::uint32_t;

  struct Summary {
    std::uint64_t first_ns = 0;
    std::uint64_t last_ns = 0;
    std::uint64_t busy_ns = 0;
    std::uint64_t idle_ns = 0;
    std::uint64_t loading_ns = 0;  // Of the idle time.
  };

  explicit Timeline(events::Id device) : device_(device) {}

  // The site and its work must outlive the timeline.
  Account account_of(events::Id id, const events::Site& site, const events::Work& work);

  void add(const events::Operation& operation, Account account, const Observers& observers) {
    batch_.emplace_back(operation, account);
    if (batch_.size() == kBatch) end_batch(observers);
  }

  // The time during which measuring held the program. That is not the program's idleness.
  void add_pause(std::uint64_t start_ns, std::uint64_t duration_ns, const Observers& observers) {
    add({.start_ns = start_ns, .duration_ns = duration_ns}, kPause, observers);
  }

  // Sweeps everything. Later additions are still counted, though less exactly if they are older.
  void finish(const Observers& observers);

  events::Id device() const { return device_; }
  const Summary& summary() const { return front_.summary; }
  void add_idle_time_to(std::unordered_map<std::uint32_t, std::uint64_t>& by_site) const;

 private:
  static constexpr Account kPause = -1;
  static constexpr std::size_t kBatch = 4096;

  struct Entry {
    Entry(const events::Operation& operation, Account account) : operation(operation), account(account) {}

    events::Operation operation;
    Account account;
  };

  struct Ledger {
    const events::Site* site = nullptr;
    const events::Work* work = nullptr;
    std::uint64_t idle_ns = 0;
    bool awaits_loading = false;  // Its next operation is the first of its kernel.
  };

  // How far the sweep has come.
  struct Front {
    void cover(std::uint64_t start_ns, std::uint64_t end_ns);
    // Returns the idle time before it.
    std::uint64_t run(std::uint64_t start_ns, std::uint64_t end_ns);

    bool started = false;
    std::uint64_t latest_start_ns = 0;
    std::uint64_t covered_until_ns = 0;  // By an operation or a pause.
    std::uint64_t unclaimed_idle_ns = 0;
    Summary summary;
  };

  using Batch = std::vector<Entry>;

  void end_batch(const Observers& observers);
  void sort_batch_in();
  void sweep(const Batch& batch, const Observers& observers);
  std::size_t sweep_plain_ones(std::span<const Entry> entries);
  void sweep_with_care(const Entry& entry, const Observers& observers);
  void pass_on(const Observers& observers);

  events::Id device_;
  std::unordered_map<events::Id, Account> accounts_;  // By site.
  std::vector<Ledger> ledgers_;                       // By account.
  std::unordered_set<std::size_t> kernels_;           // Hashes of those that have an account.
  std::deque<Batch> waiting_;                         // In order, within each and from each to the next.
  Batch batch_;
  std::vector<ObservedOperation> observed_;  // Swept, and not yet passed on. Empty between batches.
  Front front_;
};

// Sets span_ns and busy_ns from the timelines of all the processes and windows that used one GPU.
void combine_timelines(std::span<const Timeline::Summary> summaries, Activity& activity);

}  // namespace lightgap
