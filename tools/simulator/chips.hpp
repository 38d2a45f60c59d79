#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace lightgap::simulator {

// The published figures of one product that is built on a chip.
struct Chip {
  std::string_view name;
  std::string_view product;
  int major;
  int minor;
  int multiprocessors;
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
  int shared_kib_per_multiprocessor;
  int l2_mib;
  int clock_mhz;
  int memory_clock_mhz;
  int memory_bus_bits;
  std::uint64_t memory_gib;

  [[nodiscard]] constexpr int reserved_shared_bytes() const { return major >= 8 ? 1024 : 0; }
  [[nodiscard]] constexpr int most_shared_bytes() const {
    return shared_kib_per_multiprocessor * 1024 - reserved_shared_bytes();
  }
  [[nodiscard]] constexpr std::uint64_t memory_bytes() const { return memory_gib << 30U; }
};

inline constexpr std::array<Chip, 7> kChips{{
    {"TU104", "Tesla T4", 7, 5, 40, 1024, 16, 64, 4, 1590, 5001, 256, 16},
    {"GA100", "NVIDIA A100", 8, 0, 108, 2048, 32, 164, 40, 1410, 1593, 5120, 80},
    {"GA102", "NVIDIA GeForce RTX 3090", 8, 6, 82, 1536, 16, 100, 6, 1695, 9751, 384, 24},
    {"AD102", "NVIDIA GeForce RTX 4090", 8, 9, 128, 1536, 24, 100, 72, 2520, 10501, 384, 24},
    {"GH100", "NVIDIA H100", 9, 0, 132, 2048, 32, 228, 50, 1980, 2619, 5120, 80},
    {"GB100", "NVIDIA B200", 10, 0, 148, 2048, 32, 228, 126, 1965, 3996, 7680, 180},
    {"GB202", "NVIDIA GeForce RTX 5090", 12, 0, 170, 1536, 24, 100, 96, 2407, 14001, 512, 32},
}};

// The chip of that name or, for a smaller relative such as AD107, its family's; null for neither.
constexpr const Chip* find_chip(std::string_view name) {
  const Chip* relative = nullptr;
  for (const Chip& chip : kChips) {
    if (chip.name == name) {
      return &chip;
    }
    if (name.size() == chip.name.size() && name.starts_with(chip.name.substr(0, 3))) {
      relative = &chip;
    }
  }
  return relative;
}

}  // namespace lightgap::simulator
