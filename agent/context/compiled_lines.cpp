#include "agent/context/compiled_lines.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "agent/context/python_api.hpp"
#include "agent/context/stack_table.hpp"
#include "schema/inductor_files.hpp"
#include "schema/limits.hpp"

namespace lightgap::agent::compiled_lines {
namespace {

// The stack table bounds the number of frames.
struct Questions {
  static Questions& of_process() {
    static auto* const questions = new Questions;
    return *questions;
  }

  std::mutex mutex;
  std::map<const PythonFrame*, std::optional<const PythonStack*>> answers;
  std::vector<const PythonFrame*> open;
};

// The process whose main thread is about to answer, or 0.
std::atomic<pid_t> answer_due_in = 0;

struct Release {
  void operator()(void* object) const { call_python<void>("Py_DecRef", object); }
};
using Owned = std::unique_ptr<void, Release>;

// Each of these gives null for null, and for an object of another type than it expects.
Owned attribute_of(void* object, const char* name) {
  return Owned(object != nullptr ? call_python<void*>("PyObject_GetAttrString", object, name) : nullptr);
}
void* look_up(void* dictionary, const char* key) {
  return dictionary != nullptr ? call_python<void*>("PyDict_GetItemString", dictionary, key) : nullptr;
}
void* item_of_list(void* list, ssize_t index) {
  return list != nullptr ? call_python<void*>("PyList_GetItem", list, index) : nullptr;
}
void* item_of_tuple(void* tuple, ssize_t index) {
  return tuple != nullptr ? call_python<void*>("PyTuple_GetItem", tuple, index) : nullptr;
}

void* module_named(const std::string& name) {
  return look_up(call_python<void*>("PySys_GetObject", "modules"), name.c_str());
}

// Inductor leaves the parts that it cuts out for CUDA graphs out of its table, so the call of one would get
// the line of whatever came before.
bool may_have_partitions(const std::string& file) {
  const std::size_t key_at = file.rfind('/') + 1;
  const std::string key = file.substr(key_at, file.rfind('.') - key_at);
  const Owned globals =
      attribute_of(module_named("torch._inductor.runtime.compile_tasks." + key), "__dict__");
  return globals == nullptr || look_up(globals.get(), "partition_0") != nullptr;
}

// PyCodeCache.linemaps has two tuples for each file: rising lines, and the traceback that holds from each on.
std::string traceback_at(const PythonFrame& frame) {
  if (may_have_partitions(frame.file)) return {};
  void* module = module_named("torch._inductor.codecache");
  const Owned tables = attribute_of(attribute_of(module, "PyCodeCache").get(), "linemaps");
  void* table = look_up(tables.get(), frame.file.c_str());
  void* lines = item_of_list(table, 0);
  if (lines == nullptr) return {};
  ssize_t low = 0;
  for (ssize_t high = call_python<ssize_t>("PyTuple_Size", lines); low < high;) {
    const ssize_t middle = (low + high) / 2;
    const long line = call_python<long>("PyLong_AsLong", item_of_tuple(lines, middle));
    if (line < 0) return {};
    line <= frame.line ? low = middle + 1 : high = middle;
  }
  void* text = low > 0 ? item_of_tuple(item_of_list(table, 1), low - 1) : nullptr;
  const char* bytes = text != nullptr ? call_python<const char*>("PyUnicode_AsUTF8", text) : nullptr;
  return bytes != nullptr ? bytes : "";
}

// Innermost first. The source text between the frames is not kept.
std::vector<PythonFrame> frames_in(std::string_view traceback) {
  constexpr std::string_view kBeforeFile = "  File \"";
  constexpr std::string_view kBeforeLine = "\", line ";
  constexpr std::string_view kBeforeFunction = ", in ";
  std::vector<PythonFrame> frames;
  while (!traceback.empty()) {
    std::string_view row = traceback.substr(0, traceback.find('\n'));
    traceback.remove_prefix(std::min(row.size() + 1, traceback.size()));
    if (!row.starts_with(kBeforeFile)) continue;
    row.remove_prefix(kBeforeFile.size());
    const std::size_t file_end = row.rfind(kBeforeLine);
    if (file_end > limits::kPathBytes) continue;
    std::uint32_t line = 0;
    const std::string_view rest(
        std::from_chars(row.data() + file_end + kBeforeLine.size(), row.end(), line).ptr, row.end());
    if (line == 0 || !rest.starts_with(kBeforeFunction)) continue;
    frames.push_back({std::string(rest.substr(kBeforeFunction.size(), limits::kFunctionNameBytes)),
                      std::string(row.substr(0, file_end)), line});
  }
  std::reverse(frames.begin(), frames.end());
  frames.resize(std::min(frames.size(), limits::kPythonDepth));
  return frames;
}

int answer(void*) noexcept try {
  // A forked child inherits the call, and perhaps a lock that nobody will release.
  if (answer_due_in.exchange(0) != getpid()) return 0;
  Questions& questions = Questions::of_process();
  std::unique_lock lock(questions.mutex);
  for (const PythonFrame* frame : std::exchange(questions.open, {})) {
    lock.unlock();
    const std::string traceback = traceback_at(*frame);
    call_python<void>("PyErr_Clear");
    const PythonStack* origin = StackTable::of_process().intern(frames_in(traceback));
    lock.lock();
    questions.answers[frame] = origin;
  }
  return 0;
} catch (const std::exception&) {
  return 0;
}

}  // namespace

void ask_about(const PythonStack* stack) {
  for (; stack != nullptr; stack = stack->caller) {
    if (!is_inductors_file(stack->frame->file)) continue;
    Questions& questions = Questions::of_process();
    {
      const std::lock_guard lock(questions.mutex);
      if (questions.answers.try_emplace(stack->frame).second) questions.open.push_back(stack->frame);
      if (questions.open.empty()) continue;
    }
    if (answer_due_in.exchange(getpid()) == 0 && !call_soon_with_gil(answer)) answer_due_in = 0;
  }
}

std::optional<const PythonStack*> origin_of(const PythonFrame& frame) {
  Questions& questions = Questions::of_process();
  const std::lock_guard lock(questions.mutex);
  const auto found = questions.answers.find(&frame);
  return found != questions.answers.end() ? found->second : nullptr;
}

}  // namespace lightgap::agent::compiled_lines
