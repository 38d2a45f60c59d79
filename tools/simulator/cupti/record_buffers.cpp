#include "tools/simulator/cupti/record_buffers.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "tools/simulator/cupti/call.hpp"

namespace lightgap::simulator {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostWaitingBuffers = 4;

// Records of work on the GPU keep their two timestamps at one place, whatever their kind.
constexpr std::size_t kStartOffset = offsetof(CUpti_ActivityKernel10, start);
static_assert(offsetof(CUpti_ActivityMemcpy6, start) == kStartOffset &&
              offsetof(CUpti_ActivityMemcpyPtoP4, start) == kStartOffset &&
              offsetof(CUpti_ActivityMemset4, start) == kStartOffset);

std::size_t kernel_record_size() {
  constexpr std::size_t kKernel11Size = 224;
  const std::uint32_t version = reported_version();
  if (version < 130000) {
    return sizeof(CUpti_ActivityKernel9);
  }
  return version < 130100 ? sizeof(CUpti_ActivityKernel10) : kKernel11Size;
}

}  // namespace

std::size_t record_size(CUpti_ActivityKind kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: return kernel_record_size();
    case CUPTI_ACTIVITY_KIND_MEMCPY: return sizeof(CUpti_ActivityMemcpy6);
    case CUPTI_ACTIVITY_KIND_MEMCPY2: return sizeof(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_MEMSET: return sizeof(CUpti_ActivityMemset4);
    case CUPTI_ACTIVITY_KIND_MEMORY2: return sizeof(CUpti_ActivityMemory4);
    case CUPTI_ACTIVITY_KIND_DRIVER: return sizeof(CUpti_ActivityAPI);
    default: return 0;
  }
}

bool RecordBuffers::Buffer::has_room(std::size_t bytes) const {
  return used + bytes <= size && (most_records == 0 || records < most_records);
}

bool RecordBuffers::Buffer::ready() const {
  return due_ns <= wall_clock_ns() &&
         std::all_of(unfinished.begin(), unfinished.end(),
                     [](const Unfinished& record) { return record.progress.complete(); });
}

void RecordBuffers::Buffer::blank_unfinished() {
  for (const auto& [offset, progress] : unfinished) {
    if (!progress.complete()) {
      std::memset(data + offset + kStartOffset, 0, 2 * sizeof(std::uint64_t));
    }
  }
}

void RecordBuffers::Buffer::reverse() {
  const std::vector<std::uint8_t> original(data, data + used);
  for (std::size_t offset = 0; offset < used;) {
    const std::size_t bytes = record_size(reinterpret_cast<const CUpti_Activity*>(&original[offset])->kind);
    std::memcpy(data + used - offset - bytes, &original[offset], bytes);
    offset += bytes;
  }
}

void RecordBuffers::connect(CUpti_BuffersCallbackRequestFunc request,
                            CUpti_BuffersCallbackCompleteFunc complete) {
  request_ = request;
  complete_ = complete;
  if (!std::exchange(has_worker_, true)) {
    // The worker inherits this mask, so that the program's signals stay with its own threads.
    sigset_t all{};
    sigset_t before{};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread([this] { work(); }).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }
}

void RecordBuffers::disconnect() {
  if (connected()) {
    flush(true);
  }
  request_ = nullptr;
  complete_ = nullptr;
}

void RecordBuffers::append(const void* record, std::size_t bytes, std::size_t slot_bytes,
                           const Progress* progress) {
  Buffer* buffer = buffer_with_room(slot_bytes);
  if (buffer == nullptr) {
    count_dropped();
    return;
  }
  std::uint8_t* slot = buffer->data + buffer->used;
  const std::size_t copied = std::min(bytes, slot_bytes);
  std::memcpy(slot, record, copied);
  std::memset(slot + copied, 0, slot_bytes - copied);
  if (progress != nullptr && !progress->complete()) {
    buffer->unfinished.push_back({buffer->used, *progress});
  }
  if (const std::uint64_t late_ms = scenario().quirks.late_records_ms; late_ms != 0) {
    buffer->due_ns = wall_clock_ns() + late_ms * 1'000'000;
  }
  buffer->used += slot_bytes;
  ++buffer->records;
}

RecordBuffers::Buffer* RecordBuffers::buffer_with_room(std::size_t bytes) {
  const int thread = this_thread().id;
  if (const auto own = filling_.find(thread); own != filling_.end()) {
    if (own->second.has_room(bytes)) {
      return &own->second;
    }
    hand_to_worker(std::move(filling_.extract(own).mapped()));
  }
  Buffer fresh;
  if (const CUpti_BuffersCallbackRequestFunc request = request_) {
    const Unlocked unlocked;
    const InsideCallback inside(Callback::kBuffer);
    request(&fresh.data, &fresh.size, &fresh.most_records);
  }
  if (fresh.data == nullptr) {
    return nullptr;
  }
  insist(to_address(fresh.data) % 8 == 0, "The buffer request callback", "must align its buffer to 8 bytes");
  Buffer& own = filling_[thread] = std::move(fresh);
  return own.has_room(bytes) ? &own : nullptr;
}

void RecordBuffers::hand_to_worker(Buffer buffer) {
  full_.push_back(std::move(buffer));
  changed_.notify_all();
  // Simulated kernels take no time, so nothing else keeps the program from outrunning the client.
  changed_.wait_for(driver().mutex, 100ms,
                    [&] { return full_.size() <= kMostWaitingBuffers || !full_.front().ready(); });
}

void RecordBuffers::flush(bool forced) {
  for (auto entry = filling_.begin(); entry != filling_.end();) {
    const auto own = entry++;
    if (forced || own->second.ready()) {
      full_.push_back(std::move(filling_.extract(own).mapped()));
    }
  }
  deliver_full(forced);
}

std::size_t RecordBuffers::take_dropped() { return std::exchange(dropped_, 0); }

void RecordBuffers::deliver_full(bool forced) {
  changed_.wait(driver().mutex, [&] { return !delivering_; });
  delivering_ = true;
  // Buffers that fill meanwhile join the end, and wait for the next round.
  auto next = full_.begin();
  for (std::size_t left = full_.size(); left > 0; --left) {
    const auto buffer = next++;
    const CUpti_BuffersCallbackCompleteFunc complete = complete_;
    if (complete == nullptr || !(forced || buffer->ready())) {
      continue;
    }
    buffer->blank_unfinished();
    if (scenario().quirks.unordered_records) {
      buffer->reverse();
    }
    {
      const Unlocked unlocked;
      const InsideCallback inside(Callback::kBuffer);
      complete(nullptr, 0, buffer->data, buffer->size, buffer->used);
    }
    full_.erase(buffer);
    changed_.notify_all();
  }
  delivering_ = false;
  changed_.notify_all();
}

void RecordBuffers::work() {
  pthread_setname_np(pthread_self(), "simulated-cupti");
  const std::lock_guard lock(driver().mutex);
  for (;;) {
    changed_.wait(driver().mutex, [&] { return !full_.empty(); });
    deliver_full(false);
    if (!full_.empty()) {
      changed_.wait_for(driver().mutex, 2ms);
    }
  }
}

}  // namespace lightgap::simulator
