// libFuzzer's entry. `fuzzer` lists the targets; `fuzzer --target=NAME FOLDER` adds that target's seeds to
// the folder and searches from there; `fuzzer --target=NAME FILE` runs one input again.

#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "schema/error.hpp"
#include "tests/fuzz/targets.hpp"

namespace {

const lightgap::fuzz::Target* chosen = nullptr;

}  // namespace

// libFuzzer leaves flags that start with two dashes alone.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  for (const auto& target : lightgap::fuzz::targets()) {
    if (*count > 2 && (*arguments)[1] == fmt::format("--target={}", target.name)) chosen = &target;
  }
  if (chosen == nullptr) {
    for (const auto& target : lightgap::fuzz::targets()) fmt::print("{}\n", target.name);
    std::exit(*count == 1 ? 0 : 2);
  }
  const std::filesystem::path corpus = (*arguments)[2];
  if (!is_directory(corpus)) return 0;
  int number = 0;
  for (const std::string& seed : chosen->seeds())
    std::ofstream(corpus / fmt::format("seed-{}", ++number), std::ios::binary) << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    chosen->run({reinterpret_cast<const char*>(data), size});
  } catch (const lightgap::Error&) {
    // A refusal with a message is a right answer.
  }
  return 0;
}
