#pragma once

#include <cupti_activity.h>

#include <condition_variable>
#include <list>
#include <unordered_map>
#include <vector>

#include "tools/simulator/driver/state.hpp"

namespace lightgap::simulator {

// The size of this kind's records in the reported CUPTI version, or 0 for a kind that is never written.
std::size_t record_size(CUpti_ActivityKind kind);

// The client's activity buffers. As in CUPTI 13, each thread fills its own. A worker thread delivers
// the full ones; the others leave only on a flush. Every method needs the driver's lock, and lets go
// of it around the client's callbacks.
class RecordBuffers {
 public:
  void connect(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete);
  void disconnect();
  bool connected() const { return complete_ != nullptr; }

  // `progress` is what the record's timestamps still wait for; only work on the GPU has any.
  template <typename Record>
  void append(const Record& record, const Progress* progress = nullptr) {
    append(&record, sizeof record, record_size(record.kind), progress);
  }

  // Without force, it keeps back each buffer that holds a record of unfinished work.
  void flush(bool forced);

  void count_dropped() { ++dropped_; }
  std::size_t take_dropped();

 private:
  struct Unfinished {
    std::size_t offset;
    Progress progress;
  };

  struct Buffer {
    std::uint8_t* data = nullptr;
    std::size_t size = 0;
    std::size_t most_records = 0;
    std::size_t used = 0;
    std::size_t records = 0;
    std::uint64_t due_ns = 0;
    std::vector<Unfinished> unfinished;

    bool has_room(std::size_t bytes) const;
    bool ready() const;
    void blank_unfinished();
    void reverse();
  };

  void append(const void* record, std::size_t bytes, std::size_t slot_bytes, const Progress* progress);
  Buffer* buffer_with_room(std::size_t bytes);
  void hand_to_worker(Buffer buffer);
  void deliver_full(bool forced);
  [[noreturn]] void work();

  CUpti_BuffersCallbackRequestFunc request_ = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete_ = nullptr;
  std::unordered_map<int, Buffer> filling_;  // By thread.
  std::list<Buffer> full_;
  std::size_t dropped_ = 0;
  bool delivering_ = false;
  bool has_worker_ = false;
  std::condition_variable_any changed_;
};

}  // namespace lightgap::simulator
