#pragma once

// The agent's own calls to the CUDA driver. All throw Error unless they say otherwise.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

struct CUctx_st;
struct CUevent_st;
struct CUstream_st;
struct CUgraph_st;
struct CUgraphNode_st;

namespace lightgap::agent::driver {

using Context = CUctx_st*;
using Stream = CUstream_st*;

struct DeviceInfo {
  std::uint32_t ordinal = 0;
  std::string name;
  std::string uuid;
  std::string chip;  // Filled in by whoever has CUPTI loaded.
  std::string pci_bus_id;
  std::vector<std::pair<std::string, double>> attributes;
};

struct Memory {
  std::size_t free = 0;
  std::size_t total = 0;
};

// Makes a context current on this thread for a while.
class CurrentContext {
 public:
  explicit CurrentContext(Context context);
  ~CurrentContext();
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;

 private:
  bool pushed_ = false;
};

// Keeps a device's primary context alive for a while. Null if the host has not created it.
class PrimaryContext {
 public:
  explicit PrimaryContext(std::uint32_t device);
  ~PrimaryContext();
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;

  Context get() const { return context_; }

 private:
  std::uint32_t device_;
  Context context_ = nullptr;
};

void initialise();
std::uint32_t version() noexcept;
// Empty until cuInit has finished.
std::vector<std::uint32_t> devices() noexcept;
bool has_primary_context(std::uint32_t device) noexcept;
DeviceInfo describe(std::uint32_t device);
std::vector<DeviceInfo> describe_all();
std::uint32_t device_of(Context context);
Context current_context() noexcept;
// Null if the driver cannot say.
Context context_of(Stream stream) noexcept;
Memory memory_of_current_context();
// Takes a CUfunction or a CUkernel.
std::optional<std::string> name_of_function(const void* function);
std::vector<CUgraphNode_st*> nodes_of(CUgraph_st* graph);

enum class Capture { none, this_stream, another_stream };
Capture capture_status(Stream stream) noexcept;

// Marks the end of all work that a context has been given. Unlike a synchronisation, waiting for it
// cannot hang on a kernel that waits for a peer.
class WorkMarker {
 public:
  enum class Wait { finished, timed_out, unsupported };

  // No stream may be capturing now; one may begin later.
  explicit WorkMarker(Context context);
  ~WorkMarker();
  WorkMarker(const WorkMarker&) = delete;
  WorkMarker& operator=(const WorkMarker&) = delete;

  bool is_supported() const { return event_ != nullptr; }  // From driver 555 on.
  Wait wait(std::uint64_t deadline_ns) const;

 private:
  CUevent_st* event_ = nullptr;
};

void synchronise(Context context);

}  // namespace lightgap::agent::driver
