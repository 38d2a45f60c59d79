#pragma once

// CUPTI's Callback API.

#include <cupti_callbacks.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "schema/error.hpp"

namespace lightgap::agent {

class SubscriberSlotTaken : public Error {
 public:
  using Error::Error;
};

// Holds the process's one subscriber slot for as long as it exists.
class Subscriber {
 public:
  // Throws SubscriberSlotTaken, naming the other tool where CUPTI can, or Error.
  explicit Subscriber(CUpti_CallbackFunc callback);
  ~Subscriber();
  Subscriber(const Subscriber&) = delete;
  Subscriber& operator=(const Subscriber&) = delete;

  // Throws Error.
  void enable(CUpti_CallbackDomain domain, std::uint32_t id);
  void enable_driver_call(std::uint32_t id);
  void disable(CUpti_CallbackDomain domain, std::uint32_t id) noexcept;

  // Shuts CUPTI down, which also ends the subscription. Call it from an API exit callback.
  void finalize() noexcept;

 private:
  CUpti_SubscriberHandle handle_ = nullptr;
};

// Empty for an id that the loaded CUPTI does not have.
std::string_view driver_call_name(std::uint32_t id);

std::optional<std::uint64_t> graph_node_id(CUgraphNode node);
std::optional<std::uint32_t> graph_exec_id(CUgraphExec graph);

}  // namespace lightgap::agent
