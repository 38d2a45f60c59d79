#include "schema/timing_columns.hpp"

#include <capnp/message.h>
#include <doctest/doctest.h>

#include <random>

#include "schema/error.hpp"

namespace lightgap {

TEST_CASE("timing columns: values of every length come back, and a column that is cut short is refused") {
  std::mt19937_64 random(3);
  const auto any_length = [&] { return random() >> (random() % 64); };
  std::vector<Timing> rows(2000);
  for (Timing& row : rows) {
    row = {.start_ns = any_length(),
           .duration_ns = any_length(),
           .site = static_cast<std::uint32_t>(any_length()),
           .stream = static_cast<std::uint32_t>(any_length()),
           .measured = random() % 2 == 0,
           .ranges_opened = static_cast<std::uint8_t>(random() % (Timing::kMostRangesOpened + 1))};
  }
  capnp::MallocMessageBuilder message;
  auto columns = message.initRoot<wire::Timings>();
  encode_timings(rows, columns);

  std::vector<Timing> decoded;
  decode_timings(columns, decoded);
  CHECK(decoded == rows);

  columns.setTimes(columns.asReader().getTimes().slice(0, 100));
  CHECK_THROWS_AS(decode_timings(columns, decoded), Error);
  encode_timings(rows, columns);
  columns.setRows(rows.size() + 1);
  CHECK_THROWS_AS(decode_timings(columns, decoded), Error);
}

TEST_CASE(
    "timing columns: a repeated step on a GPU's timer comes back exactly, in little more than its noise") {
  std::mt19937_64 random(4);
  std::vector<Timing> rows(4000);
  std::uint64_t now_ns = 1'700'000'000'000'000'000;
  for (std::uint32_t at = 0; at < rows.size(); ++at) {
    // 3 bits of noise in each gap and each duration. One gap in 500 is a pause, and one an overlap.
    now_ns += 32 * (30 + random() % 8) + (at % 500 == 7 ? 5'000'001 : at % 500 == 9 ? -3000 : 0);
    rows[at] = {.start_ns = now_ns,
                .duration_ns = 32 * (100 + at % 40 * 9 + random() % 8) - at % 2,
                .site = 1 + at % 40};
    now_ns += rows[at].duration_ns;
  }
  capnp::MallocMessageBuilder message;
  auto columns = message.initRoot<wire::Timings>();
  encode_timings(rows, columns);

  std::vector<Timing> decoded;
  decode_timings(columns, decoded);
  CHECK(decoded == rows);
  CHECK(columns.getTimes().size() < 1.5 * rows.size());
}

TEST_CASE("timing columns: sites that appear late in a chunk leave the earlier ones' forecasts alone") {
  std::mt19937_64 random(6);
  std::vector<Timing> rows(3001);
  for (std::uint32_t at = 0; at < rows.size(); ++at) {
    const auto site = static_cast<std::uint32_t>(at % 3 == 0 ? random() % (1 + at * at / 100) : at % 7);
    rows[at] = {.start_ns = 10'000ULL * at, .duration_ns = 900 + site + random() % 50, .site = site};
  }
  capnp::MallocMessageBuilder message;
  encode_timings(rows, message.initRoot<wire::Timings>());
  std::vector<Timing> decoded;
  decode_timings(message.getRoot<wire::Timings>(), decoded);
  CHECK(decoded == rows);
}

TEST_CASE("packed counts come back") {
  const std::vector<SiteCount> counts = {{7, UINT64_MAX, 0}, {2, 1, 5}, {UINT32_MAX, 300, 4}};
  capnp::MallocMessageBuilder message;
  auto chunk = message.initRoot<wire::Chunk>();
  CHECK(decode_counts(chunk).empty());
  encode_counts(counts, chunk);
  CHECK(decode_counts(chunk) == counts);
}

}  // namespace lightgap
