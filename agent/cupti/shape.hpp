#pragma once

#include <array>
#include <compare>
#include <cstdint>

#include "agent/support/hash.hpp"

namespace lightgap::agent {

struct Shape {
  std::array<std::uint32_t, 3> grid{};
  std::array<std::uint32_t, 3> block{};
  std::uint32_t dynamic_shared_bytes = 0;

  auto operator<=>(const Shape&) const = default;

  std::uint64_t hash() const {
    return mix(mix(pair_of(grid[1], grid[0]), pair_of(block[0], grid[2])) + dynamic_shared_bytes,
               pair_of(block[2], block[1]));
  }
};

struct Resources {
  std::uint32_t registers_per_thread = 0;
  std::uint32_t static_shared_bytes = 0;
  std::uint32_t local_bytes_per_thread = 0;
  std::uint32_t shared_config_bytes = 0;
};

}  // namespace lightgap::agent
