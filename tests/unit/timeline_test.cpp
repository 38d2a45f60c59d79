#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "collector/build/builder.hpp"

namespace lightgap {

TEST_CASE("timeline: busy time is the union of overlapping operations, in whatever buffers they come") {
  std::mt19937_64 random(5);
  ProfileBuilder builder({.find_steps = false});
  ProcessBuilder& process = builder.add_process(Source::simulated);
  process.describe({.pid = 1});
  const events::Id device = process.id_of(Device{.name = "GPU"});
  const events::Id site =
      process.id_of(events::Site{.work = process.id_of(events::Work{{.demangled = "k", .device = device}})});

  std::vector<events::Operation> operations(100'000);
  std::uint64_t now_ns = 1'000'000, end_ns = 0, busy_ns = 0;
  for (events::Operation& operation : operations) {
    operation = {.start_ns = now_ns += random() % 3000, .duration_ns = random() % 4000, .site = site};
    const std::uint64_t from_ns = std::max(end_ns, now_ns);
    end_ns = std::max(from_ns, now_ns + operation.duration_ns);
    busy_ns += end_ns - from_ns;
  }
  const std::uint64_t span_ns = end_ns - operations.front().start_ns;
  for (const std::ptrdiff_t stride : {0, 20'000, 40'000, 70'000})
    std::shuffle(operations.begin() + stride, operations.begin() + stride + stride / 4 + 100, random);
  process.add(operations);

  const Profile profile = builder.build();
  CHECK(profile.devices.at(0).activity->busy_ns == busy_ns);
  CHECK(profile.devices.at(0).activity->span_ns == span_ns);
  const auto [shortest, longest] = std::ranges::minmax(operations, {}, &events::Operation::duration_ns);
  CHECK(profile.kernels.at(0).durations.quantile(0) == static_cast<double>(shortest.duration_ns));
  CHECK(profile.kernels.at(0).durations.quantile(1) == static_cast<double>(longest.duration_ns));
}

}  // namespace lightgap
