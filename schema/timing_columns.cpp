#include "schema/timing_columns.hpp"

#include <bit>
#include <cstring>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace lightgap {
namespace {

class ColumnWriter {
 public:
  void put(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7U) bytes_.push_back(static_cast<kj::byte>(value | 0x80U));
    bytes_.push_back(static_cast<kj::byte>(value));
  }

  capnp::Data::Reader data() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::vector<kj::byte> bytes_;
};

class ColumnReader {
 public:
  explicit ColumnReader(capnp::Data::Reader data) : next_(data.begin()), end_(data.end()) {}

  // For columns whose values nearly all fit in a byte.
  std::uint64_t get_small() { return next_ != end_ && *next_ < 0x80 ? *next_++ : get(); }

  // Jittered times have lengths that no branch predictor can guess, so up to four bytes need no branch.
  std::uint64_t get() {
    std::uint32_t word = 0;
    if (end_ - next_ < std::ptrdiff_t{sizeof word}) return get_slowly();
    std::memcpy(&word, next_, sizeof word);
    const std::uint32_t last_bytes = ~word & 0x80808080U;
    if (last_bytes == 0) return get_slowly();
    next_ += std::countr_zero(last_bytes) / 8 + 1;
    word &= last_bytes ^ (last_bytes - 1);
    word = (word & 0x007F007FU) | (word & 0x7F007F00U) >> 1U;
    return (word & 0x00003FFFU) | (word & 0x3FFF0000U) >> 2U;
  }

 private:
  std::uint64_t get_slowly() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; next_ != end_ && shift < 64; shift += 7) {
      const kj::byte byte = *next_++;
      value |= static_cast<std::uint64_t>(byte & 0x7FU) << shift;
      if (byte < 0x80) return value;
    }
    ends_early();
  }

  [[noreturn]] static void ends_early() { throw Error("a frame is damaged (a timing column ends early)"); }

  const kj::byte* next_;
  const kj::byte* end_;
};

std::uint64_t zigzag(std::uint64_t difference) { return (difference << 1U) ^ (0 - (difference >> 63U)); }
std::uint64_t unzigzag(std::uint64_t value) { return (value >> 1U) ^ (0 - (value & 1U)); }

}  // namespace

void encode_timings(std::span<const Timing> rows, wire::Timings::Builder out) {
  ColumnWriter sites, streams, gaps, durations, flags;
  std::uint64_t previous_end = rows.empty() ? 0 : rows.front().start_ns;
  out.setRows(rows.size());
  out.setBaseNs(previous_end);
  for (const Timing& row : rows) {
    sites.put(row.site);
    streams.put(row.stream);
    gaps.put(zigzag(row.start_ns - previous_end));
    durations.put(row.duration_ns);
    flags.put((row.measured ? 1U : 0U) | (row.ranges_opened << 1U));
    previous_end = row.start_ns + row.duration_ns;
  }
  out.setSites(sites.data());
  out.setStreams(streams.data());
  out.setGaps(gaps.data());
  out.setDurations(durations.data());
  out.setFlags(flags.data());
}

[[gnu::flatten]] void decode_timings(wire::Timings::Reader in, std::vector<Timing>& rows) {
  if (in.getRows() > limits::kRowsPerChunk) throw Error("a frame is damaged (it claims too many timings)");
  ColumnReader sites(in.getSites()), streams(in.getStreams()), gaps(in.getGaps());
  ColumnReader durations(in.getDurations()), flags(in.getFlags());
  std::uint64_t previous_end = in.getBaseNs();
  rows.resize(in.getRows());
  for (Timing& row : rows) {
    row.site = static_cast<std::uint32_t>(sites.get());
    row.stream = static_cast<std::uint32_t>(streams.get_small());
    row.start_ns = previous_end + unzigzag(gaps.get());
    row.duration_ns = durations.get();
    const std::uint64_t bits = flags.get_small();
    row.measured = (bits & 1U) != 0;
    row.ranges_opened = (bits >> 1U) & Timing::kMostRangesOpened;
    previous_end = row.start_ns + row.duration_ns;
  }
}

}  // namespace lightgap
