#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/simulator/driver/objects.hpp"

namespace lightgap::simulator {

// A GPU's counters have one owner, among all the processes that use the same simulator file.
//
// The claim is a lock on one byte of that file. A mapping keeps the lock alive in place of a
// descriptor, which the program might close, and no forked child inherits it.
class CounterClaim {
 public:
  explicit CounterClaim(const Device& device) {
    const int file = open(scenario().path.c_str(), O_RDONLY | O_CLOEXEC);
    // The file may be read-only, so each claimant takes a shared lock and then looks for another.
    struct flock own {
      .l_type = F_RDLCK, .l_start = device.identity, .l_len = 1
    };
    struct flock other {
      .l_type = F_WRLCK, .l_start = device.identity, .l_len = 1
    };
    if (fcntl(file, F_OFD_SETLK, &own) == 0 && fcntl(file, F_OFD_GETLK, &other) == 0) {
      contested_ = other.l_type != F_UNLCK;
      mapping_ = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file, 0);
      madvise(mapping_, 1, MADV_DONTFORK);
    }
    close(file);
  }
  CounterClaim(const CounterClaim&) = delete;
  CounterClaim& operator=(const CounterClaim&) = delete;
  ~CounterClaim() {
    if (mapping_ != MAP_FAILED) {
      munmap(mapping_, 1);
    }
  }

  bool contested() const { return contested_; }

 private:
  void* mapping_ = MAP_FAILED;
  bool contested_ = false;
};

}  // namespace lightgap::simulator
