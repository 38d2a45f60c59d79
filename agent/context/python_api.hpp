#pragma once

#include <dlfcn.h>

namespace lightgap::agent {

// Calls a function of the program's own CPython, by name. Gives 0 if there is none.
template <typename Result, typename... Arguments>
Result call_python(const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr ? function(arguments...) : Result();
}

// Has Python's main thread call `function` between two instructions, with the GIL. Asking needs no GIL. False
// while Python's queue is full.
inline bool call_soon_with_gil(int (*function)(void*)) {
  return call_python<int>("Py_AddPendingCall", function, static_cast<void*>(nullptr)) == 0;
}

}  // namespace lightgap::agent
