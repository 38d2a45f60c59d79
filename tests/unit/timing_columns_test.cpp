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

  columns.setRows(rows.size() + 1);
  CHECK_THROWS_AS(decode_timings(columns, decoded), Error);
}

}  // namespace lightgap
