// A server in the manner of vLLM: a parent that never touches CUDA, and two workers that decode until
// they are told to stop. Each worker prints its throughput and p99 step latency once a second.
//
//   lightgap run --dormant -- build/samples/server [SECONDS]
//   lightgap attach PID --duration 10s
//
// Without a GPU, add --simulate samples/driver/server.json to the first command.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <string>
#include <utility>
#include <vector>

#include "samples/driver/decoder.hpp"

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int kWorkers = 2;
constexpr Seconds kReportPeriod{1};

volatile std::sig_atomic_t stopping = 0;
std::array<volatile std::sig_atomic_t, kWorkers> workers{};

void stop(int /*signal*/) {
  stopping = 1;
  for (const pid_t worker : workers) {
    if (worker > 0) kill(worker, SIGTERM);
  }
}

void report(int rank, std::vector<Seconds>& steps, Seconds elapsed) {
  const auto p99 = steps.begin() + steps.size() * 99 / 100;
  std::nth_element(steps.begin(), p99, steps.end());
  std::printf("worker %d: %.0f tokens/s, p99 step %.3f ms\n", rank,
              steps.size() * sample::Decoder::kBatch / elapsed.count(), p99->count() * 1000);
}

void serve(int rank, Seconds lifetime) {
  setenv("RANK", std::to_string(rank).c_str(), 1);
  setenv("WORLD_SIZE", std::to_string(kWorkers).c_str(), 1);
  const sample::Decoder decoder(rank);
  std::printf("worker %d: ready, pid %d\n", rank, getpid());

  const Clock::time_point start = Clock::now();
  Clock::time_point now = start;
  const auto serving = [&] { return stopping == 0 && now - start < lifetime; };
  while (serving()) {
    const Clock::time_point period_start = now;
    std::vector<Seconds> steps;
    do {
      decoder.step();
      const Clock::time_point step_start = std::exchange(now, Clock::now());
      steps.push_back(now - step_start);
    } while (serving() && now - period_start < kReportPeriod);
    report(rank, steps, now - period_start);
  }
}

Seconds lifetime_of(int argc, char** argv) {
  if (argc == 1) return Seconds::max();
  char* end = nullptr;
  const double seconds = std::strtod(argv[1], &end);
  if (argc > 2 || *end != '\0' || !(seconds > 0)) {
    std::fprintf(stderr, "Usage: %s [SECONDS]\n", argv[0]);
    std::exit(2);
  }
  return Seconds(seconds);
}

}  // namespace

int main(int argc, char** argv) {
  const Seconds lifetime = lifetime_of(argc, argv);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::signal(SIGINT, stop);
  std::signal(SIGTERM, stop);
  std::printf("server: pid %d\n", getpid());

  for (int rank = 0; rank < kWorkers; ++rank) {
    const pid_t worker = fork();
    workers[rank] = worker;
    if (worker < 0) {
      std::perror("fork");
      return 1;
    }
    if (worker == 0) {
      std::fill(workers.begin(), workers.end(), 0);
      prctl(PR_SET_PDEATHSIG, SIGTERM);
      serve(rank, lifetime);
      return 0;
    }
  }
  bool failed = false;
  for (int status = 0; wait(&status) > 0;) failed = failed || status != 0;
  return failed ? 1 : 0;
}
