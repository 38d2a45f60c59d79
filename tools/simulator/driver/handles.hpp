#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tools/simulator/driver/vendor.hpp"

namespace lightgap::simulator {

// Ends a driver call with this result. It never leaves the driver's library.
struct Refusal {
  CUresult result;
};

inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) {
    throw Refusal{otherwise};
  }
}

// The target of a pointer that the program passed in.
template <typename Value>
Value& at(Value* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

template <typename Pointer = void*>
Pointer to_pointer(std::uintptr_t address) {
  return reinterpret_cast<Pointer>(address);
}

inline std::uintptr_t to_address(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

// Owns the objects of one kind. A handle is a slot's number made to look like an address, so that
// a stale or foreign one is refused and one that a tool dereferences faults. The slot freed last is
// used next, as the real driver reuses handles at once.
template <typename Object, std::uintptr_t Kind>
class Handles {
 public:
  using Handle = decltype(Object::handle);

  Object& add(Object object) {
    if (free_.empty()) {
      free_.push_back(slots_.size());
      slots_.emplace_back();
    }
    const std::size_t slot = free_.back();
    free_.pop_back();
    object.handle = to_pointer<Handle>(kFirst + slot * kStride);
    slots_[slot] = std::make_unique<Object>(std::move(object));
    return *slots_[slot];
  }

  Object* find(const void* handle) const {
    const std::uintptr_t offset = to_address(handle) - kFirst;
    const bool issued = offset % kStride == 0 && offset / kStride < slots_.size();
    return issued ? slots_[offset / kStride].get() : nullptr;
  }

  Object& get(const void* handle, CUresult otherwise = CUDA_ERROR_INVALID_HANDLE) const {
    Object* object = find(handle);
    require(object != nullptr, otherwise);
    return *object;
  }

  void remove(const Object& object) {
    free_.push_back((to_address(object.handle) - kFirst) / kStride);
    slots_[free_.back()].reset();
  }

  template <typename Predicate>
  [[nodiscard]] std::vector<Object*> select(Predicate wanted) const {
    std::vector<Object*> found;
    for (const auto& slot : slots_) {
      if (slot && wanted(*slot)) {
        found.push_back(slot.get());
      }
    }
    return found;
  }

  template <typename Predicate>
  void remove_if(Predicate unwanted) {
    for (const Object* object : select(unwanted)) {
      remove(*object);
    }
  }

 private:
  static constexpr std::uintptr_t kFirst = 0x5100'0000'0000 + (Kind << 36U);
  static constexpr std::uintptr_t kStride = 0x100;

  std::vector<std::unique_ptr<Object>> slots_;
  std::vector<std::size_t> free_;
};

}  // namespace lightgap::simulator
