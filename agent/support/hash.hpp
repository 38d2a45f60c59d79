#pragma once

// The launch path identifies a kernel under its ranges by a 64-bit hash alone. With the few hundred
// thousand keys that the tables allow, the chance of any collision is below one in a hundred million.

#include <cstdint>
#include <cstring>
#include <string_view>

namespace lightgap::agent {

inline std::uint64_t mix(std::uint64_t left, std::uint64_t right) {
  const auto product = static_cast<__uint128_t>(left ^ 0x9E3779B97F4A7C15) * (right ^ 0xD1B54A32D192ED03);
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

inline std::uint64_t pair_of(std::uint32_t high, std::uint32_t low) {
  return std::uint64_t{high} << 32U | low;
}

inline std::uint64_t bits_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

inline std::uint64_t hash_of(std::string_view text) { return std::hash<std::string_view>{}(text); }

}  // namespace lightgap::agent
