// The GPU objects that a script names.
#pragma once

#include <cuda.h>

#include <map>
#include <mutex>
#include <string>

#include "tests/programs/player/script.hpp"

namespace player {

inline void check(CUresult result, const char* call, std::uint64_t expected = CUDA_SUCCESS) {
  if (result != expected) fail(std::string(call) + " returned " + std::to_string(result));
}

#define CHECK(call) check(call, #call)

// Objects by name, for all threads.
template <typename Object>
class Named {
 public:
  template <typename Create>
  Object find_or(const std::string& name, const Create& create) {
    const std::lock_guard lock(mutex_);
    const auto found = objects_.find(name);
    return found != objects_.end() ? found->second : objects_[name] = create();
  }

  Object find(const std::string& name) {
    return find_or(name, [&]() -> Object { fail("nothing is named " + name); });
  }

  void set(const std::string& name, Object object) {
    const std::lock_guard lock(mutex_);
    objects_[name] = object;
  }

  Object take(const std::string& name) {
    const Object object = find(name);
    const std::lock_guard lock(mutex_);
    objects_.erase(name);
    return object;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Object> objects_;
};

// Never freed: static destructors launch too.
template <typename Object>
Named<Object>& named() {
  static auto* const objects = new Named<Object>;
  return *objects;
}

struct Context {
  std::string name;
  CUcontext handle = nullptr;
  CUdevice device = 0;
  bool primary = false;
  Named<CUmodule> modules;
  Named<CUstream> streams;
  Named<CUevent> events;
};

// Makes the actor's context current, after choosing device 0 if it has none.
Context& context_of(Actor& actor);

// An empty name is the actor's default stream.
CUstream stream_of(Actor& actor, const std::string& name);

// The function itself, or its twin for a default stream in each thread.
template <typename Function>
Function* entry_point(Function* plain, const char* name, bool per_thread) {
  void* twin = nullptr;
  if (!per_thread) return plain;
  CHECK(cuGetProcAddress(name, &twin, CUDA_VERSION, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, nullptr));
  return reinterpret_cast<Function*>(twin);
}

}  // namespace player
