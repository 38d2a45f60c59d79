#include "agent/context/python_frames.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <codecvt>
#include <locale>
#include <optional>
#include <utility>

#include "agent/context/compiled_lines.hpp"
#include "agent/context/python_exit.hpp"
#include "agent/context/python_objects.hpp"
#include "agent/context/stack_table.hpp"
#include "agent/support/lookup_cache.hpp"
#include "schema/limits.hpp"

namespace lightgap::agent::python_frames {
namespace {

using StackHasher = std::uint64_t (*)(Address frame, Address code_type);

// This runs for nearly every operator, and with its offsets as constants it takes half as long.
template <std::size_t kLayout>
[[gnu::flatten]] std::uint64_t hash_by_layout(Address frame, Address code_type) {
  return PythonObjects{kPythonLayouts[kLayout], code_type}.hash_of_stack(frame, limits::kPythonDepth);
}

template <std::size_t... kLayouts>
constexpr auto hashers_of(std::index_sequence<kLayouts...>) {
  return std::array<StackHasher, sizeof...(kLayouts)>{hash_by_layout<kLayouts>...};
}

constexpr auto kStackHashers = hashers_of(std::make_index_sequence<std::size(kPythonLayouts)>());

class Interpreter {
 public:
  Interpreter();

  bool is_usable() const { return state_.load(std::memory_order_relaxed) != State::refused; }
  std::string refusal() const;
  Reading read(std::uint32_t outermost, const Reading& earlier);
  std::uint32_t depth();

 private:
  enum class State { refused, unchecked, checked };

  template <typename Result, typename Read>
  Result with_frames(const Read& read);
  bool looks_right(Address thread) const;
  bool is_a(Address object, Address type) const;
  std::string utf8_of(Address string, std::size_t limit) const;
  const PythonStack* intern(Address frame, std::uint32_t outermost) const;

  std::atomic<State> state_ = State::refused;
  std::string version_;
  PythonLayout layout_{};
  PythonObjects objects_{layout_, static_cast<Address>(dlsym(RTLD_DEFAULT, "PyCode_Type"))};
  StackHasher hash_of_stack_ = nullptr;
  Address string_type_ = static_cast<Address>(dlsym(RTLD_DEFAULT, "PyUnicode_Type"));
  Address (*this_thread_)() = reinterpret_cast<Address (*)()>(dlsym(RTLD_DEFAULT,
                                                                    "PyGILState_GetThisThreadState"));
  int (*line_at_)(Address,
                  int) = reinterpret_cast<int (*)(Address, int)>(dlsym(RTLD_DEFAULT, "PyCode_Addr2Line"));
  int (*is_running_)() = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
  LookupCache<const PythonStack, 1U << 12U> known_;
};

Interpreter::Interpreter() {
  const std::string_view version =
      reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "Py_GetVersion"))();
  version_ = version.substr(0, version.find(' '));
  if (!objects_.code_type || !string_type_ || !this_thread_ || !line_at_ || !is_running_) return;
  const bool free_threaded = version.find("free-threading") != std::string_view::npos;
  for (const PythonLayout& layout : kPythonLayouts) {
    if (!version.starts_with(layout.version) || layout.free_threaded != free_threaded) continue;
    const Address code_bytes = objects_.code_type + PythonObjects::kTypeInstanceBytes + layout.header_extra();
    if (!is_readable(code_bytes) || value_at<std::int64_t>(code_bytes) != layout.code_bytes) return;
    layout_ = layout;
    hash_of_stack_ = kStackHashers[&layout - kPythonLayouts];
    state_ = State::unchecked;
  }
}

std::string Interpreter::refusal() const {
  if (is_usable()) return {};
  return fmt::format(
      "Kernels have no Python lines, because lightgap does not know how this build of Python {} keeps its "
      "frames. It knows the usual builds of CPython {}x to {}x: use one of those, or a newer lightgap.",
      version_, kPythonLayouts[0].version, std::rbegin(kPythonLayouts)->version);
}

bool Interpreter::is_a(Address object, Address type) const {
  return is_readable(object, PythonObjects::kStringFlags + 8 + layout_.header_extra()) &&
         objects_.type_of(object) == type;
}

// Follows the layout down one whole stack, and touches no memory that it has not found readable.
bool Interpreter::looks_right(Address thread) const {
  constexpr std::size_t kFrameBytes = 80;
  constexpr int kAbsent = PythonLayout::kAbsent;
  const int extra = layout_.header_extra();
  if (!is_readable(thread + layout_.state_frame)) return false;
  const auto first = value_at<Address>(thread + layout_.state_frame);
  if (layout_.current_frame != kAbsent && first != nullptr && !is_readable(first + layout_.current_frame))
    return false;
  Address frame = objects_.innermost_of(thread);
  for (std::size_t seen = 0; frame != nullptr && seen < limits::kPythonDepth;
       frame = objects_.caller_of(frame), ++seen) {
    if (!is_readable(frame, std::max<std::size_t>(kFrameBytes, layout_.frame_instruction + 8))) return false;
    if (objects_.is_call_from_c(frame)) continue;
    const Address code = objects_.executable_of(frame);
    if (!is_a(code, objects_.code_type) || !is_readable(code, layout_.code_bytes)) return false;
    for (const Address string : {objects_.file_of(code), objects_.name_of(code)}) {
      if (!is_a(string, string_type_)) return false;
      const PythonObjects::Text text = objects_.text_of(string);
      if (text.length > 0 && !is_readable(text.end() - 8)) return false;
    }
    if (!is_readable(objects_.lines_of(code), PythonObjects::kBytesData + extra)) return false;
    if (layout_.instruction_bytes != 0 || layout_.frame_bytecode_copy != kAbsent) continue;
    const int offset = objects_.offset_in(frame, code);
    if (offset < -2 || offset >= 2 * value_at<std::int64_t>(code + PythonObjects::kObjectLength + extra))
      return false;
  }
  return true;
}

std::string Interpreter::utf8_of(Address string, std::size_t limit) const {
  const PythonObjects::Text text = objects_.text_of(string);
  std::u32string letters(std::min(text.length, limit), 0);
  for (std::size_t at = 0; at < letters.size(); ++at) {
    std::memcpy(&letters[at], text.data + at * text.width, std::min<std::size_t>(text.width, 4));
    // Python keeps a byte of a path that is not UTF-8 as half of a surrogate pair.
    if (letters[at] >= 0xD800 && letters[at] <= 0xDFFF) letters[at] = U'\uFFFD';
  }
  std::string bytes(std::min(4 * letters.size(), limit), 0);
  std::mbstate_t state{};
  const char32_t* read = nullptr;
  char* written = bytes.data();
  std::codecvt_utf8<char32_t>().out(state, letters.data(), letters.data() + letters.size(), read,
                                    bytes.data(), bytes.data() + bytes.size(), written);
  return {bytes.data(), written};
}

const PythonStack* Interpreter::intern(Address frame, std::uint32_t outermost) const {
  std::vector<std::pair<Address, int>> places;
  for (; frame != nullptr && places.size() < limits::kPythonDepth; frame = objects_.caller_of(frame)) {
    if (const Address code = objects_.code_of(frame))
      places.emplace_back(code, objects_.offset_in(frame, code));
  }
  if (places.size() <= outermost) return nullptr;
  places.resize(places.size() - outermost);
  std::vector<PythonFrame> frames;
  for (const auto& [code, offset] : places) {
    const int line = line_at_(code, offset);
    // From 3.13, a frame with no line stands between a class and its __init__.
    if (line < 0) continue;
    frames.push_back({utf8_of(objects_.name_of(code), limits::kFunctionNameBytes),
                      utf8_of(objects_.file_of(code), limits::kPathBytes), static_cast<std::uint32_t>(line)});
  }
  const PythonStack* stack = StackTable::of_process().intern(frames);
  compiled_lines::ask_about(stack);
  return stack;
}

// Calls `read` with the innermost frame, if the thread has one that is safe to read.
template <typename Result, typename Read>
Result Interpreter::with_frames(const Read& read) {
  static thread_local const bool is_main_thread = gettid() == getpid();
  const Address thread = is_usable() && is_running_() != 0 ? this_thread_() : nullptr;
  if (thread == nullptr) return {};
  std::optional<PythonKeptAlive> alive;
  if (!is_main_thread && !alive.emplace()) return {};
  const bool is_first = state_.load(std::memory_order_relaxed) != State::checked;
  if (is_first && !looks_right(thread)) {
    state_ = State::refused;
    return {};
  }
  const Address frame = objects_.innermost_of(thread);
  if (frame == nullptr) return {};
  if (is_first && objects_.code_of(frame) != nullptr) state_ = State::checked;
  return read(frame);
}

std::uint32_t Interpreter::depth() {
  if (state_.load(std::memory_order_relaxed) != State::checked && read(0, {}).stack == nullptr) return 0;
  return with_frames<std::uint32_t>([this](Address frame) {
    std::uint32_t count = 0;
    for (; frame != nullptr && count < limits::kPythonDepth; frame = objects_.caller_of(frame))
      count += objects_.code_of(frame) != nullptr ? 1 : 0;
    return count;
  });
}

Reading Interpreter::read(std::uint32_t outermost, const Reading& earlier) {
  return with_frames<Reading>([&](Address frame) {
    static constexpr PythonStack kNone{};
    const std::uint64_t place = mix(mix(bits_of(frame), bits_of(objects_.executable_of(frame))),
                                    value_at<std::uint32_t>(frame + layout_.frame_instruction));
    if (place == earlier.place) return earlier;
    const std::uint64_t hash = mix(hash_of_stack_(frame, objects_.code_type), outermost);
    const PythonStack* found = known_.find(hash);
    if (found == nullptr) {
      found = intern(frame, outermost);
      found = &known_.insert(hash, found != nullptr ? *found : kNone);
    }
    return Reading{found != &kNone ? found : nullptr, place};
  });
}

std::atomic<Interpreter*> interpreter = nullptr;

}  // namespace

bool find_interpreter() {
  if (interpreter == nullptr && dlsym(RTLD_DEFAULT, "Py_GetVersion") != nullptr) {
    static auto* const found = new Interpreter;
    interpreter = found;
  }
  return interpreter != nullptr && interpreter.load()->is_usable();
}

const PythonStack* current(std::uint32_t outermost) {
  Interpreter* python = interpreter.load(std::memory_order_acquire);
  return python != nullptr ? python->read(outermost, {}).stack : nullptr;
}

Reading renewed(const Reading& earlier) {
  Interpreter* python = interpreter.load(std::memory_order_acquire);
  return python != nullptr ? python->read(0, earlier) : Reading{};
}

std::uint32_t depth() {
  Interpreter* python = interpreter.load(std::memory_order_acquire);
  return python != nullptr ? python->depth() : 0;
}

std::string refusal() { return interpreter != nullptr ? interpreter.load()->refusal() : ""; }

}  // namespace lightgap::agent::python_frames
