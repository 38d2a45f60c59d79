// The fuzz targets, on a fixed sequence of mutations of their seeds.

#include <doctest/doctest.h>

#include <random>

#include "schema/error.hpp"
#include "tests/fuzz/targets.hpp"

namespace lightgap::fuzz {
namespace {

constexpr int kRounds = 400;

std::string mutated(std::string input, std::mt19937& random) {
  constexpr std::string_view kTokens[] = {"\"", ",",     ";",  "\n",    "-",         "0",   "<",
                                          "/",  "1e308", "\\", "\x1b[", "</script>", "\xFF"};
  for (auto changes = 1 + random() % 4; changes > 0 && !input.empty(); --changes) {
    const std::size_t at = random() % input.size();
    switch (random() % 8) {
      case 0: input.erase(at, random() % 16); break;
      case 1: input.insert(at, input.substr(random() % input.size(), random() % 64)); break;
      case 2:
      case 3: input.insert(at, kTokens[random() % std::size(kTokens)]); break;
      default: input[at] = static_cast<char>(random());
    }
  }
  return input;
}

}  // namespace

TEST_CASE("every parser takes its seeds, and takes or cleanly refuses their mutations") {
  for (const Target& target : targets()) {
    CAPTURE(std::string(target.name));
    const std::vector<std::string> seeds = target.seeds();
    for (const std::string& seed : seeds) CHECK_NOTHROW(target.run(seed));

    std::mt19937 random(1);
    int refused = 0;
    for (int round = 0; round < kRounds; ++round) {
      CAPTURE(round);
      try {
        target.run(mutated(seeds[round % seeds.size()], random));
      } catch (const Error&) {
        ++refused;
      } catch (const std::exception& error) {
        FAIL_CHECK(std::string(error.what()));
      }
    }
    // Else the mutations would be too mild, or too wild, to test anything.
    CHECK(refused > 0);
    CHECK(refused < kRounds);
  }
}

}  // namespace lightgap::fuzz
