#pragma once

#include <cstdint>
#include <string>
#include <vector>

struct NVPW_MetricsEvaluator;

namespace lightgap::agent {

// What each throughput is the maximum of. CUPTI does not say; the nvperf library beneath it does.
class Throughputs {
 public:
  explicit Throughputs(const std::string& chip);
  ~Throughputs();
  Throughputs(const Throughputs&) = delete;
  Throughputs& operator=(const Throughputs&) = delete;

  // Base names, through any depth of sub-throughputs. Empty if `base` is no throughput.
  std::vector<std::string> counters_of(const std::string& base) const;

 private:
  void collect(std::size_t throughput, std::vector<std::string>& counters) const;

  std::vector<std::uint8_t> scratch_;
  NVPW_MetricsEvaluator* evaluator_ = nullptr;
};

}  // namespace lightgap::agent
