// What every CUPTI entry point does first.
#pragma once

#include <cstddef>
#include <mutex>
#include <optional>
#include <string>

#include "tools/simulator/driver/state.hpp"

namespace lightgap::simulator {

// Logs the call, and gives the result with which it must end at once, if any.
std::optional<CUptiResult> refusal_of(const char* function);

// Makes the driver report its work to this library. Needs the driver's lock.
void connect_to_driver();

template <typename Body>
CUptiResult serve_cupti(const char* function, const Body& body) noexcept {
  if (const std::optional<CUptiResult> refusal = refusal_of(function)) {
    return *refusal;
  }
  const std::lock_guard lock(driver().mutex);
  connect_to_driver();
  return body();
}

// For functions that take a parameter struct. `size` is the struct's _STRUCT_SIZE.
template <typename Parameters, typename Body>
CUptiResult serve_cupti(const char* function, const Parameters* parameters, std::size_t size,
                        const Body& body) noexcept {
  if (parameters == nullptr || parameters->structSize != size || parameters->pPriv != nullptr) {
    fail_loudly(std::string(function) + " needs a structSize of " + std::to_string(size) +
                " and a null pPriv");
  }
  return serve_cupti(function, body);
}

template <typename Value>
CUptiResult reply(Value* target, std::type_identity_t<Value> value) {
  if (target == nullptr) {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  *target = value;
  return CUPTI_SUCCESS;
}

inline void insist(bool condition, const char* function, const char* otherwise) {
  if (!condition) {
    fail_loudly(std::string(function) + ' ' + otherwise);
  }
}

// The version that cuptiGetVersion reports.
std::uint32_t reported_version();

}  // namespace lightgap::simulator
