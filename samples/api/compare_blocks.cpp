// Profiles one kernel with two block sizes from C++, and prints the difference.
//
//   build/samples/compare_blocks
//   lightgap run --simulate samples/api/fill.json -- build/samples/compare_blocks
#include <lightgap/lightgap.hpp>

#include "fill.h"

namespace {

lightgap::Report profile_with(const Fill& fill, unsigned threads) {
  lightgap::Recording recording({"kernel-name=fill"});
  launch_fills(fill, threads);
  const lightgap::Report report = recording.report();
  for (const lightgap::Kernel& kernel : report.kernels()) {
    printf("%u threads: %s\n", kernel->block[0],
           kernel->verdict != nullptr ? kernel->verdict : "not measured");
  }
  return report;
}

}  // namespace

int main() try {
  const Fill fill = prepare_fill();
  const lightgap::Report narrow = profile_with(fill, 32);
  const lightgap::Report wide = profile_with(fill, 256);
  fputs(lightgap::Diff(narrow, wide).render().c_str(), stdout);
} catch (const std::exception& error) {
  fprintf(stderr, "lightgap: %s\n", error.what());
  return 2;
}
