#include "collector/analysis/findings/findings.hpp"

#include <algorithm>

#include "collector/analysis/constituents.hpp"

namespace lightgap::analysis {

bool Subject::has_signal(std::string_view signal) const {
  return std::find(row.signals.begin(), row.signals.end(), signal) != row.signals.end();
}

double Subject::busiest_pct() const {
  if (row.verdict) return std::max(*row.compute_pct, *row.memory_pct);
  return std::max({row.compute_pct.value_or(0), row.memory_pct.value_or(0),
                   row.breakdown.empty() ? 0 : row.breakdown.front().pct});
}

double Subject::dram_pct() const {
  const Constituent* dram = busiest_of(row, {Unit::dram});
  return dram ? dram->pct : 0;
}

std::optional<double> Subject::gain(std::optional<double> share) const {
  return share ? product(row.total_ns, std::clamp(*share, 0.0, 1.0)) : std::nullopt;
}

std::optional<double> Subject::gain_for_same_work(double share) const {
  return gain(std::min(share, recoverable_share(busiest_pct())));
}

bool is_worthwhile(std::optional<double> share) {
  constexpr double kLeastShare = 0.02;
  return !share || *share >= kLeastShare;
}

void rank(std::vector<Finding>& findings) {
  std::stable_sort(findings.begin(), findings.end(),
                   [](const Finding& left, const Finding& right) { return left.gain_ns > right.gain_ns; });
}

std::vector<Finding> findings_of(const Subject& subject) {
  const bool compute_leads = subject.row.compute_pct > subject.row.memory_pct.value_or(0) + kComputeLead;
  std::vector<Finding> findings;
  for (const std::span<const Rule> rules :
       {compute_leads ? compute_rules() : memory_rules(), compute_leads ? memory_rules() : compute_rules(),
        latency_rules(), launch_rules()}) {
    for (const Rule rule : rules) {
      if (auto finding = rule(subject)) findings.push_back(std::move(*finding));
    }
  }
  rank(findings);
  return findings;
}

}  // namespace lightgap::analysis
