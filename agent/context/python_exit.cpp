#include "agent/context/python_exit.hpp"

#include <unistd.h>

#include <atomic>

#include "agent/context/python_api.hpp"
#include "agent/support/clock.hpp"
#include "agent/support/guest.hpp"

namespace lightgap::agent {
namespace {

std::atomic<int> frame_readers = 0;
std::atomic<bool> python_is_ending = false;
std::atomic<pid_t> exit_watched_in = 0;

void* wait_for_frame_readers(void*, void*) noexcept {
  python_is_ending = true;
  // In a forked child, the readers are gone.
  if (exit_watched_in == getpid())
    poll_until(steady_ns() + 2000 * kMillisecond, [] { return frame_readers == 0; });
  return call_python<void*>("PyBool_FromLong", 0L);
}

// Python runs this on its main thread, at the latest just before its atexit functions.
int register_with_atexit(void*) noexcept {
  constexpr int kTakesNoArguments = 4;
  static struct {
    const char* name = "lightgap_stop_reading_frames";
    void* (*function)(void*, void*) = wait_for_frame_readers;
    int flags = kTakesNoArguments;
    const char* help = nullptr;
  } definition;
  void* const none = nullptr;
  void* module = call_python<void*>("PyImport_ImportModule", "atexit");
  void* add = module != nullptr ? call_python<void*>("PyObject_GetAttrString", module, "register") : none;
  void* function = add != nullptr ? call_python<void*>("PyCFunction_NewEx", &definition, none, none) : none;
  void* arguments = function != nullptr ? call_python<void*>("PyTuple_New", 1L) : none;
  void* result = none;
  if (arguments != nullptr) {
    call_python<int>("PyTuple_SetItem", arguments, 0L, function);
    result = call_python<void*>("PyObject_CallObject", add, arguments);
  }
  if (result == nullptr) {
    python_is_ending = true;
    call_python<void>("PyErr_Clear");
  }
  for (void* object : {module, add, arguments, result}) call_python<void>("Py_DecRef", object);
  return 0;
}

}  // namespace

PythonKeptAlive::PythonKeptAlive() noexcept {
  ++frame_readers;
  if (exit_watched_in.load(std::memory_order_relaxed) != 0 || exit_watched_in.exchange(getpid()) != 0) return;
  if (!call_soon_with_gil(register_with_atexit)) exit_watched_in = 0;
}

PythonKeptAlive::~PythonKeptAlive() { frame_readers.fetch_sub(1, std::memory_order_release); }

PythonKeptAlive::operator bool() const noexcept { return !python_is_ending; }

}  // namespace lightgap::agent
