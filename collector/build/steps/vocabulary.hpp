#pragma once

// A process's launches as the step finder reads them: small numbers in place of names.
//
//   StepFinder ─► window of Ops ─► learn_marker() ─► cut() ─► StepLedger ─► StepSeries

#include <array>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "collector/build/process_record.hpp"
#include "collector/model/range_names.hpp"
#include "collector/model/steps.hpp"

namespace lightgap::stepping {

struct Op {
  enum Flag : std::uint8_t {
    kAfterSync = 1,
    kBeginsGraph = 2,
    kDisturbed = 4,  // It was measured, or follows a pause for measuring.
    kMeasured = 8,
    kFirstOfKernel = 16,
    kAfterTuning = 32,
  };

  std::uint64_t start_ns;
  std::uint64_t end_ns;
  std::uint64_t idle_ns;  // Just before it.
  std::uint32_t site;     // Index into Vocabulary::sites.
  std::uint16_t stream;
  std::uint8_t ranges_opened;
  std::uint8_t flags;
};

using Ops = std::span<const Op>;

// What makes two launches "the same" to the search for repetition.
enum class Likeness { name_and_range, name, shape };

struct SiteWords {
  std::uint64_t hash = 0;  // Of `role`.
  std::uint32_t blocks = 0;
  WorkKind work = WorkKind::kernel;
  bool in_warm_up = false;
  bool needs_care = true;                 // It is new, in a graph or in a burst.
  std::array<std::uint32_t, 3> tokens{};  // By Likeness.
  std::uint32_t role = 0;                 // Its name and its folded range: what tells kinds of step apart.
  std::uint32_t range = 0;                // Index into Vocabulary::ranges.
  events::Id id = 0;
  events::Id graph = 0;
  events::Id burst = 0;

  std::uint32_t token(Likeness likeness) const { return tokens[static_cast<std::size_t>(likeness)]; }
};

struct RangeWords {
  events::Id id = 0;
  std::uint32_t parent = 0;
  std::uint32_t depth = 0;
  std::uint32_t folded = 0;  // Index into Vocabulary::folded.
  bool start_end = false;
  std::optional<std::uint64_t> step_number;  // Of ProfilerStep#N, which is entered only once.
};

// The ranges whose paths differ only in numbers.
struct FoldedRange {
  std::uint32_t parent = 0;
  std::string name;
  RangeRole role = RangeRole::none;
  std::uint32_t phase = 0;  // The outermost range of its path whose name is that of a kind of step.
};

struct KernelName {
  std::string name;
  std::string_view phase;
};

class Vocabulary {
 public:
  explicit Vocabulary(const ProcessRecord& record) : record_(&record) {}

  std::uint32_t site_index(events::Id id, const events::Site& site, const events::Work& work) {
    return id < site_of_id_.size() && site_of_id_[id] != 0 ? site_of_id_[id] - 1 : add_site(id, site, work);
  }
  // By id: the index plus 1, or 0 for a site that has not been met.
  std::span<const std::uint32_t> sites_by_id() const { return site_of_id_; }
  std::uint32_t range_index(events::Id id);

  bool is_within(std::uint32_t range, std::uint32_t outer) const;
  const ProcessRecord& record() const { return *record_; }

  // In each, parents come before their children, and index 0 of the ranges is "outside any range".
  std::vector<SiteWords> sites;
  std::vector<RangeWords> ranges = {RangeWords{}};
  std::vector<FoldedRange> folded = {FoldedRange{}};
  std::vector<KernelName> names;  // By the token for Likeness::name.

 private:
  using Pairs = std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t>;

  std::uint32_t add_site(events::Id id, const events::Site& site, const events::Work& work);
  std::uint32_t name_index(const events::Work& work);

  const ProcessRecord* record_;
  std::vector<std::uint32_t> site_of_id_;  // The index plus 1.
  std::map<events::Id, std::uint32_t> range_of_id_;
  std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> folded_of_name_;
  std::map<std::string, std::uint32_t> name_of_symbol_;
  std::map<events::Id, std::uint32_t> shapes_;
  Pairs names_in_ranges_;
  Pairs roles_;
};

// Spreads a small number over 64 bits (SplitMix64's finaliser).
inline std::uint64_t scrambled(std::uint64_t value) {
  value = (value + 1) * 0x9E3779B97F4A7C15U;
  value = (value ^ value >> 30U) * 0xBF58476D1CE4E5B9U;
  value = (value ^ value >> 27U) * 0x94D049BB133111EBU;
  return value ^ value >> 31U;
}

// The value of rank `fraction` times the highest rank, rounded down. 0 if there are none.
std::uint64_t value_at(std::vector<std::uint64_t> values, double fraction);

}  // namespace lightgap::stepping
