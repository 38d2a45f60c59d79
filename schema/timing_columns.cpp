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

  // Calls `set(row, value)` for each. Most values take one byte, and a run of those needs no checks.
  template <typename Set>
  [[gnu::flatten]] void fill(std::span<Timing> rows, Set set) {
    // A copy, which no store to a row can change, so it stays in registers.
    ColumnReader reader = *this;
    if (has_single_bytes(rows.size())) {
#pragma GCC unroll 4
      for (Timing& row : rows) set(row, *reader.next_++);
    } else {
      for (Timing& row : rows) set(row, reader.get());
    }
    *this = reader;
  }

  // Values have lengths that no branch predictor can guess, so up to four bytes need no branch.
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
  bool has_single_bytes(std::size_t count) const {
    std::uint64_t bits = 0;
    if (count % sizeof bits != 0 || static_cast<std::size_t>(end_ - next_) < count) return false;
    for (std::size_t at = 0; at < count; at += sizeof bits) {
      std::uint64_t word = 0;
      std::memcpy(&word, next_ + at, sizeof word);
      bits |= word;
    }
    return (bits & 0x8080808080808080U) == 0;
  }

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

  Forecasts(std::size_t rows, std::uint64_t base_ns) : most_sites_(std::min<std::size_t>(4 * rows, 8192)) {
    ends_ns_.fill(base_ns);
  }

  // Until the table is at its largest, no two sites share an entry, so growing it moves none.
  void make_room_for(std::span<const Timing> rows) {
    std::size_t site_bits = 0;
#pragma GCC unroll 4
    for (const Timing& row : rows) site_bits |= row.site;
    sites_.resize(std::max(sites_.size(), std::bit_ceil(std::min(most_sites_, site_bits + 1))));
  }

  OfSite& of_site(std::uint32_t site) { return sites_[site & (sites_.size() - 1)]; }
  std::uint64_t& end_ns_of(std::uint32_t stream) { return ends_ns_[stream % 64]; }

 private:
  std::size_t most_sites_;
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

class Version1Decoder {
 public:
  explicit Version1Decoder(wire::Timings::Reader in)
      : sites_(in.getSites()),
        streams_(in.getStreams()),
        gaps_(in.getGaps()),
        durations_(in.getDurations()),
        flags_(in.getFlags()),
        previous_end_ns_(in.getBaseNs()) {}

  void fill(std::span<Timing> rows) {
    for (Timing& row : rows) {
      row.site = static_cast<std::uint32_t>(sites_.get());
      row.stream = static_cast<std::uint32_t>(streams_.get_small());
      row.start_ns = previous_end_ns_ + unzigzag(gaps_.get());
      row.duration_ns = durations_.get();
      set_flags(row, flags_.get_small());
      previous_end_ns_ = row.start_ns + row.duration_ns;
    }
  }

 private:
  ColumnReader sites_, streams_, gaps_, durations_, flags_;
  std::uint64_t previous_end_ns_;
};

class Version2Decoder {
 public:
  explicit Version2Decoder(wire::Timings::Reader in)
      : sites_(in.getSites()),
        streams_(in.getStreams()),
        flags_(in.getFlags()),
        padded_times_(in.getTimes().size() + BitReader::kPadding),
        times_(padded_times_),
        forecasts_(in.getRows(), in.getBaseNs()),
        tick_bits_(in.getTickBits() % 16) {
    std::copy_n(in.getTimes().begin(), in.getTimes().size(), padded_times_.data());
  }

  void fill(std::span<Timing> rows) {
    sites_.fill(rows, [site = site_](Timing& row, std::uint64_t step) mutable {
      row.site = site += static_cast<std::uint32_t>(unzigzag(step));
    });
    site_ = rows.back().site;
    streams_.fill(rows,
                  [](Timing& row, std::uint64_t stream) { row.stream = static_cast<std::uint32_t>(stream); });
    flags_.fill(rows, [](Timing& row, std::uint64_t bits) {
      if (bits != 0) set_flags(row, bits);
    });
    forecasts_.make_room_for(rows);
    tick_bits_ != 0 ? fill_times<true>(rows) : fill_times<false>(rows);
  }

 private:
  template <bool kHasTicks>
  [[gnu::flatten, gnu::noinline]] void fill_times(std::span<Timing> rows) {
    BitReader times = times_;
    const auto get_time = [&](Forecast& forecast, unsigned steadiness) {
      const std::uint64_t ticks = forecast.get(steadiness, times);
      return kHasTicks ? (ticks << tick_bits_) + unzigzag(times.get_rice(0)) : ticks;
    };
    for (Timing& row : rows) {
      Forecasts::OfSite& forecast = forecasts_.of_site(row.site);
      row.start_ns = get_time(forecast.gap, kGapSteadiness);
      row.duration_ns = get_time(forecast.duration, kDurationSteadiness);
      std::uint64_t& end_ns = forecasts_.end_ns_of(row.stream);
      row.start_ns += end_ns;
      end_ns = row.start_ns + row.duration_ns;
      if (times.ran_out()) ColumnReader::ends_early();
    }
    times_ = times;
  }

  ColumnReader sites_, streams_, flags_;
  std::vector<std::uint8_t> padded_times_;
  BitReader times_;
  Forecasts forecasts_;
  unsigned tick_bits_;
  std::uint32_t site_ = 0;
};

template <typename Decoder>
void decode_by(wire::Timings::Reader in, const TimingSink& sink) {
  Decoder decoder(in);
  std::array<Timing, kTimingsAtOnce> block;
  for (std::size_t left = in.getRows(); left > 0; left -= std::min(left, block.size())) {
    const std::span rows = std::span(block).first(std::min(left, block.size()));
    block = {};
    decoder.fill(rows);
    sink(rows);
  }
}

}  // namespace

void encode_timings(std::span<const Timing> rows, wire::Timings::Builder out) {
  ColumnWriter sites, streams, flags;
  BitWriter times;
  const std::uint64_t base_ns = rows.empty() ? 0 : rows.front().start_ns;
  Forecasts forecasts(rows.size(), base_ns);
  forecasts.make_room_for(rows);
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

void decode_timings(wire::Timings::Reader in, const TimingSink& sink) {
  if (in.getRows() > limits::kRowsPerChunk) throw Error("a frame is damaged (it claims too many timings)");
  in.hasTimes() ? decode_by<Version2Decoder>(in, sink) : decode_by<Version1Decoder>(in, sink);
}

void decode_timings(wire::Timings::Reader in, std::vector<Timing>& rows) {
  rows.clear();
  decode_timings(in,
                 [&](std::span<const Timing> some) { rows.insert(rows.end(), some.begin(), some.end()); });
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
