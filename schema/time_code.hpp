#pragma once

// The code in which a capture holds durations and gaps. A site's times vary little, so each is stored as
// its difference from the running mean of that site's earlier ones, in a Rice code whose width follows
// their spread. What is left is nearly all noise, which no compressor would shrink.
//
// Both sides start afresh in each chunk, and every constant here is part of the format.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace lightgap::time_code {

inline std::uint64_t zigzag(std::uint64_t difference) {
  return (difference << 1U) ^ (0 - (difference >> 63U));
}
inline std::uint64_t unzigzag(std::uint64_t value) { return (value >> 1U) ^ (0 - (value & 1U)); }

// A Rice code is the value's high part in unary (zeros, then a one), then its `width` low bits. A high part
// of this many zeros is followed by the whole value instead.
inline constexpr unsigned kEscape = 12;

inline std::uint64_t low_bits(std::uint64_t value, unsigned count) {
  return value & ((std::uint64_t{1} << count) - 1);
}

// Bits fill each byte from its lowest.
class BitWriter {
 public:
  // Its length in 5 bits, where 31 stands for 64, then its bits without the leading one.
  void put_whole(std::uint64_t value) {
    const unsigned length = std::min<unsigned>(std::bit_width(value), 31);
    put(length, 5);
    if (length == 31) {
      put(low_bits(value, 32), 32);
      put(value >> 32U, 32);
    } else if (length > 0) {
      put(low_bits(value, length - 1), length - 1);
    }
  }

  void put_rice(std::uint64_t value, unsigned width) {
    const std::uint64_t high = value >> width;
    if (high >= kEscape) {
      put(0, kEscape);
      return put_whole(value);
    }
    put((low_bits(value, width) << 1U | 1U) << high, high + 1 + width);
  }

  std::span<const std::uint8_t> finish() {
    put(0, 7);
    return bytes_;
  }

 private:
  void put(std::uint64_t bits, unsigned count) {
    waiting_ |= bits << waiting_count_;
    for (waiting_count_ += count; waiting_count_ >= 8; waiting_count_ -= 8, waiting_ >>= 8U)
      bytes_.push_back(static_cast<std::uint8_t>(waiting_));
  }

  std::vector<std::uint8_t> bytes_;
  std::uint64_t waiting_ = 0;
  unsigned waiting_count_ = 0;
};

class BitReader {
 public:
  // Zeros, of which a reader takes at most this many for one row.
  static constexpr std::size_t kPadding = 64;

  // `bytes` ends with the padding, which spares each read a check. Call ran_out() after each row.
  explicit BitReader(std::span<const std::uint8_t> bytes)
      : bytes_(bytes.data()), end_(8 * (bytes.size() - kPadding)) {}

  // At least 57 bits.
  std::uint64_t peek() const {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes_ + position_ / 8, sizeof word);
    return word >> position_ % 8;
  }

  std::uint64_t get_whole() {
    const auto length = static_cast<unsigned>(get(5));
    if (length < 31) return length == 0 ? 0 : get(length - 1) | std::uint64_t{1} << (length - 1);
    const std::uint64_t low = get(32);
    return low | get(32) << 32U;
  }

  // `word` is what peek() gave, and no escape.
  std::uint64_t get_short_rice(std::uint64_t word, unsigned width) {
    const std::uint64_t high = static_cast<unsigned>(__builtin_ctzll(word));
    position_ += high + 1 + width;
    const std::uint64_t unit = kUnits[width];
    return high * unit + (word >> high >> 1U & (unit - 1));
  }

  std::uint64_t get_rice(unsigned width) {
    if (const std::uint64_t word = peek(); low_bits(word, kEscape) != 0) return get_short_rice(word, width);
    position_ += kEscape;
    return get_whole();
  }

  bool ran_out() const { return position_ > end_; }

 private:
  // Without BMI2, which not every host has, a shift by a variable takes three instructions.
  static constexpr auto kUnits = [] {
    std::array<std::uint32_t, 32> units{};
    for (unsigned width = 0; width < units.size(); ++width) units[width] = 1U << width;
    return units;
  }();

  std::uint64_t get(unsigned count) {
    const std::uint64_t bits = low_bits(peek(), count);
    position_ += count;
    return bits;
  }

  const std::uint8_t* bytes_;
  std::size_t end_;
  std::size_t position_ = 0;
};

// What one site's durations, or its gaps, have been like. Arithmetic wraps, so any value comes back.
class Forecast {
 public:
  // The first value's spread is guessed to be that value over 2 to the power of `steadiness`.
  void put(std::uint64_t value, unsigned steadiness, BitWriter& out) {
    if (!has_started()) return out.put_whole(zigzag(start(value, steadiness)));
    out.put_rice(zigzag(value - mean_), width());
    learn(zigzag(value - mean_));
  }

  std::uint64_t get(unsigned steadiness, BitReader& in) {
    std::uint64_t miss = 0;
    if (const std::uint64_t word = in.peek(); (word & unary_bits_) != 0) [[likely]] {
      miss = in.get_short_rice(word, width());
    } else {
      if (!has_started()) return start(unzigzag(in.get_whole()), steadiness);
      miss = in.get_rice(width());
    }
    const std::uint64_t value = mean_ + unzigzag(miss);
    learn(miss);
    return value;
  }

 private:
  static constexpr std::uint64_t kWidestSpread = 1U << 30U;

  bool has_started() const { return unary_bits_ != 0; }
  // The place of the highest bit.
  unsigned width() const { return std::countl_zero(spread_ | 1U) ^ 31U; }

  std::uint64_t start(std::uint64_t value, unsigned steadiness) {
    unary_bits_ = low_bits(-1, kEscape);
    spread_ = std::min(zigzag(value) >> (steadiness + 1), kWidestSpread);
    return mean_ = value;
  }

  // One stray time, such as a pause of the host, must not spoil the forecasts after it.
  void learn(std::uint64_t miss) {
    const std::uint64_t limit = 8 * std::uint64_t{spread_} + 32;
    std::uint64_t size = miss / 2;
    if (miss > limit || miss > kWidestSpread) [[unlikely]]
      size = std::min(limit, kWidestSpread) / 2;
    // With no branch, since the sign is noise.
    const std::uint64_t sign = 0 - (miss & 1U);
    mean_ += ((size + 2) / 4 ^ sign) - sign;
    spread_ = (3 * std::uint64_t{spread_} + 2 * size + 1) / 4;
  }

  std::uint64_t mean_ = 0;
  std::uint32_t spread_ = 0;      // The running mean of the misses, in zigzag form.
  std::uint32_t unary_bits_ = 0;  // None before the first value, so that one test finds the usual case.
};

}  // namespace lightgap::time_code
