#include "collector/model/durations.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace lightgap {

TEST_CASE("durations: quantiles of a few values are exact, however often they repeat") {
  Durations durations;
  for (const std::uint64_t value : {741863, 741861, 741869, 741860}) durations.add(value, 1000);
  CHECK(durations.count() == 4000);
  CHECK(durations.quantile(0) == 741860);
  CHECK(durations.quantile(0.5) == 741862);
  CHECK(durations.quantile(1) == 741869);
}

TEST_CASE("durations: quantiles of many values are within 0.4%, merged or not") {
  std::mt19937_64 random(7);
  std::lognormal_distribution<double> spread(11, 2);
  std::vector<std::uint64_t> values(20001);
  Durations few, many;
  for (std::uint64_t& value : values) {
    value = static_cast<std::uint64_t>(spread(random)) + 1;
    (few.count() < 100 ? few : many).add(value);
  }
  few.merge(many);
  std::sort(values.begin(), values.end());

  CHECK(few.total() == std::accumulate(values.begin(), values.end(), std::uint64_t{0}));
  CHECK(few.quantile(0) == values.front());
  CHECK(few.quantile(1) == values.back());
  for (int percent = 1; percent < 100; ++percent) {
    const auto exact = static_cast<double>(values[static_cast<std::size_t>(percent) * 200]);
    CHECK(std::abs(few.quantile(percent / 100.0) - exact) <= exact * 0.004);
  }
}

}  // namespace lightgap
