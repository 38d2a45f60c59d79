#pragma once

#include <optional>
#include <vector>

#include "collector/model/report.hpp"

namespace lightgap::analysis {

// Both need at least one value.
double median_of(std::vector<double> values);
Spread spread_of(std::vector<double> values);

Spread spread_of(const Durations& durations);

// One of the values: of an even number, the larger of the middle two. Null if there is none.
std::optional<double> upper_median_of(std::vector<double> values);

// Adds to a total that stays unknown until something known is added.
void add_to(std::optional<double>& total, std::optional<double> value);

// `part` as a percentage of `whole`, where both are known and there is a whole.
std::optional<double> percent_of(std::optional<double> part, std::optional<double> whole);

// Null unless the row has both figures.
std::optional<Sol> sol_of(const Figures& row);

// Adds the launches, the times and the gains.
void add_to(Figures& total, const Figures& part);

// Compute and memory Speed of Light of several kernels together.
class WeightedSol {
 public:
  void add(const Sol& sol, std::optional<double> time_ns, double launches);
  void merge(const WeightedSol& other);

  // Weighted by time. Where no kernel has a time, by launches.
  std::optional<double> compute_pct() const { return mean(&Sums::compute); }
  std::optional<double> memory_pct() const { return mean(&Sums::memory); }
  bool exact() const { return exact_; }
  // Null unless a part is an estimate. Neighbours' errors are not independent, so the ends are averaged.
  std::optional<Intervals> intervals() const;

 private:
  struct Sums {
    double weight = 0;
    double compute = 0;
    double memory = 0;
    double compute_low = 0;
    double compute_high = 0;
    double memory_low = 0;
    double memory_high = 0;

    void add(const Sums& other);
  };

  std::optional<double> mean(double Sums::*figure) const;

  bool exact_ = true;
  bool estimated_ = false;
  Sums by_time_;
  Sums by_launches_;
};

}  // namespace lightgap::analysis
