#include "schema/timing_columns.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "schema/time_code.hpp"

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

  // Calls `set(row, value)` for each. Most columns have a byte for every row, which needs no checks.
  template <typename Set>
  void fill(std::span<Timing> rows, Set set) {
    if (end_ - next_ != std::ssize(rows)) {
      for (Timing& row : rows) set(row, get());
      return;
    }
    const kj::byte* next = next_;
    unsigned bits = 0;
#pragma GCC unroll 4
    for (Timing& row : rows) {
      bits |= *next;
      set(row, *next++);
    }
    if (bits >= 0x80) ends_early();
  }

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

  [[noreturn]] static void ends_early() { throw Error("a frame is damaged (a timing column ends early)"); }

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

  const kj::byte* next_;
  const kj::byte* end_;
};

using namespace time_code;

constexpr unsigned kTimerTickBits = 5;
constexpr unsigned kDurationSteadiness = 4;
constexpr unsigned kGapSteadiness = 2;

// Sites, and streams, whose numbers fall on one entry share it. That costs a few bits and nothing else.
class Forecasts {
 public:
  struct OfSite {
    Forecast duration;
    Forecast gap;
  };

  Forecasts(std::span<const Timing> rows, std::uint64_t base_ns) {
    std::size_t site_bits = 0;
#pragma GCC unroll 4
    for (const Timing& row : rows) site_bits |= row.site;
    sites_.resize(std::bit_ceil(std::min<std::size_t>({4 * rows.size(), site_bits + 1, 8192})));
    ends_ns_.fill(base_ns);
  }

  OfSite& of_site(std::uint32_t site) { return sites_[site & (sites_.size() - 1)]; }
  std::uint64_t& end_ns_of(std::uint32_t stream) { return ends_ns_[stream % 64]; }

 private:
  std::vector<OfSite> sites_;
  std::array<std::uint64_t, 64> ends_ns_{};
};

// A GPU's timer ticks every 32 ns, and moving its times to the host's clock shifts them by a nanosecond or
// so.
unsigned tick_bits_of(std::span<const Timing> rows) {
  const auto on_tick = std::count_if(rows.begin(), rows.end(), [](const Timing& row) {
    return low_bits(row.duration_ns + 2, kTimerTickBits) <= 4;
  });
  return 4 * static_cast<std::size_t>(on_tick) >= 3 * rows.size() ? kTimerTickBits : 0;
}

void put_time(std::uint64_t time_ns, unsigned tick_bits, Forecast& forecast, unsigned steadiness,
              BitWriter& out) {
  if (tick_bits == 0) return forecast.put(time_ns, steadiness, out);
  const auto ticks =
      static_cast<std::uint64_t>(static_cast<std::int64_t>(time_ns + (1U << tick_bits) / 2) >> tick_bits);
  forecast.put(ticks, steadiness, out);
  out.put_rice(zigzag(time_ns - (ticks << tick_bits)), 0);
}

std::uint64_t flags_of(const Timing& row) {
  return (row.measured ? 1U : 0U) | row.ranges_opened << 1U | (row.after_sync ? 1U << 7U : 0U) |
         (row.begins_graph ? 1U << 8U : 0U);
}

void set_flags(Timing& row, std::uint64_t bits) {
  row.measured = (bits & 1U) != 0;
  row.ranges_opened = (bits >> 1U) & Timing::kMostRangesOpened;
  row.after_sync = (bits & 1U << 7U) != 0;
  row.begins_graph = (bits & 1U << 8U) != 0;
}

void decode_version_1(wire::Timings::Reader in, std::vector<Timing>& rows) {
  ColumnReader sites(in.getSites()), streams(in.getStreams()), gaps(in.getGaps());
  ColumnReader durations(in.getDurations()), flags(in.getFlags());
  std::uint64_t previous_end = in.getBaseNs();
  for (Timing& row : rows) {
    row.site = static_cast<std::uint32_t>(sites.get());
    row.stream = static_cast<std::uint32_t>(streams.get_small());
    row.start_ns = previous_end + unzigzag(gaps.get());
    row.duration_ns = durations.get();
    set_flags(row, flags.get_small());
    previous_end = row.start_ns + row.duration_ns;
  }
}

template <bool kHasTicks>
[[gnu::flatten, gnu::noinline]] void decode_times(wire::Timings::Reader in, std::span<Timing> rows) {
  std::vector<std::uint8_t> padded(in.getTimes().size() + BitReader::kPadding);
  std::copy_n(in.getTimes().begin(), in.getTimes().size(), padded.data());
  BitReader times(padded);
  Forecasts forecasts(rows, in.getBaseNs());
  const unsigned tick_bits = in.getTickBits() % 16;
  const auto get_time = [&](Forecast& forecast, unsigned steadiness) {
    const std::uint64_t ticks = forecast.get(steadiness, times);
    return kHasTicks ? (ticks << tick_bits) + unzigzag(times.get_rice(0)) : ticks;
  };
  for (Timing& row : rows) {
    Forecasts::OfSite& forecast = forecasts.of_site(row.site);
    row.start_ns = get_time(forecast.gap, kGapSteadiness);
    row.duration_ns = get_time(forecast.duration, kDurationSteadiness);
    std::uint64_t& end_ns = forecasts.end_ns_of(row.stream);
    row.start_ns += end_ns;
    end_ns = row.start_ns + row.duration_ns;
    if (times.ran_out()) ColumnReader::ends_early();
  }
}

[[gnu::flatten]] void decode_version_2(wire::Timings::Reader in, std::vector<Timing>& rows) {
  ColumnReader(in.getSites()).fill(rows, [site = 0U](Timing& row, std::uint64_t step) mutable {
    row.site = site += static_cast<std::uint32_t>(unzigzag(step));
  });
  ColumnReader(in.getStreams()).fill(rows, [](Timing& row, std::uint64_t stream) {
    row.stream = static_cast<std::uint32_t>(stream);
  });
  ColumnReader(in.getFlags()).fill(rows, [](Timing& row, std::uint64_t bits) {
    if (bits != 0) set_flags(row, bits);
  });
  in.getTickBits() % 16 != 0 ? decode_times<true>(in, rows) : decode_times<false>(in, rows);
}

}  // namespace

void encode_timings(std::span<const Timing> rows, wire::Timings::Builder out) {
  ColumnWriter sites, streams, flags;
  BitWriter times;
  const std::uint64_t base_ns = rows.empty() ? 0 : rows.front().start_ns;
  Forecasts forecasts(rows, base_ns);
  const unsigned tick_bits = tick_bits_of(rows);
  std::uint64_t site = 0;
  for (const Timing& row : rows) {
    sites.put(zigzag(row.site - std::exchange(site, row.site)));
    streams.put(row.stream);
    flags.put(flags_of(row));
    Forecasts::OfSite& forecast = forecasts.of_site(row.site);
    std::uint64_t& end_ns = forecasts.end_ns_of(row.stream);
    put_time(row.start_ns - end_ns, tick_bits, forecast.gap, kGapSteadiness, times);
    put_time(row.duration_ns, tick_bits, forecast.duration, kDurationSteadiness, times);
    end_ns = row.start_ns + row.duration_ns;
  }
  out.setRows(rows.size());
  out.setBaseNs(base_ns);
  out.setTickBits(tick_bits);
  out.setSites(sites.data());
  out.setStreams(streams.data());
  out.setFlags(flags.data());
  const std::span<const std::uint8_t> bytes = times.finish();
  out.setTimes({bytes.data(), bytes.size()});
}

void decode_timings(wire::Timings::Reader in, std::vector<Timing>& rows) {
  if (in.getRows() > limits::kRowsPerChunk) throw Error("a frame is damaged (it claims too many timings)");
  rows.assign(in.getRows(), {});
  in.hasTimes() ? decode_version_2(in, rows) : decode_version_1(in, rows);
}

void encode_counts(std::span<const SiteCount> counts, wire::Chunk::Builder out) {
  if (counts.empty()) return;
  ColumnWriter packed;
  packed.put(counts.size());
  const auto put_column = [&](auto SiteCount::*field) {
    std::uint64_t previous = 0;
    for (const SiteCount& count : counts)
      packed.put(zigzag(count.*field - std::exchange(previous, count.*field)));
  };
  put_column(&SiteCount::site);
  put_column(&SiteCount::launches);
  put_column(&SiteCount::unselected);
  out.setPackedCounts(packed.data());
}

[[gnu::flatten]] std::vector<SiteCount> decode_counts(wire::Chunk::Reader in) {
  ColumnReader packed(in.getPackedCounts());
  const std::uint64_t size = in.hasPackedCounts() ? packed.get() : 0;
  if (std::max<std::uint64_t>(size, in.getCounts().size()) > limits::kSites)
    throw Error("a frame is damaged (it claims too many counts)");
  std::vector<SiteCount> counts(size);
  const auto get_column = [&](auto SiteCount::*field) {
    std::uint64_t previous = 0;
    for (SiteCount& count : counts) count.*field = previous += unzigzag(packed.get_small());
  };
  get_column(&SiteCount::site);
  get_column(&SiteCount::launches);
  get_column(&SiteCount::unselected);
  for (const auto count : in.getCounts())
    counts.push_back({count.getSite(), count.getLaunches(), count.getUnselected()});
  return counts;
}

}  // namespace lightgap
