#include "agent/context/torch_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <optional>

#include "agent/context/context.hpp"
#include "schema/limits.hpp"

namespace lightgap::agent {

// at::RecordFunctionCallback.
struct TorchLibrary::Callback {
  Start start;
  End end;
  double probability = 1;
  std::array<bool, 10> scopes{};
  bool needs_inputs = false;
  bool needs_outputs = false;
  bool needs_ids = false;
  std::array<bool, 3> padding{};
};

// c10::IValue. Tags above `integer` differ between versions.
struct TorchLibrary::Value {
  enum Tag : std::uint32_t { none = 0, tensor = 1, integer = 5, last_list = 20, last = 40 };
  static constexpr int kListItems = 16;  // In c10::detail::ListImpl: a vector's begin and end.

  std::int64_t payload;
  std::uint32_t tag;

  Address object() const { return reinterpret_cast<Address>(payload); }
  std::span<const Value> list_items() const {
    return {value_at<const Value*>(object() + kListItems), value_at<const Value*>(object() + kListItems + 8)};
  }
  // The others above `integer` hold a pointer, or in a device's case come after the lists.
  bool is_boolean() const { return tag > integer && tag <= 12 && (payload == 0 || payload == 1); }
};

namespace {

// In at::RecordFunction, from the sequence number: the inputs follow it, and later the forward thread.
constexpr int kCallInputs = 8;
constexpr int kCallInputCount = 16;
constexpr int kCallForwardThread = 104;

// In c10::TensorImpl, from the rank. Up to five sizes and five strides follow it, or a pointer to more.
constexpr std::int64_t kInlineRank = 5;
constexpr int kTensorElements = 96;
constexpr int kTensorType = 104;
constexpr int kTensorDevice = 106;
constexpr int kTensorHasDevice = 108;

constexpr std::int8_t kCudaDevice = 1;
constexpr int kMostStudied = 256;
constexpr std::int64_t kMostRank = 16;
constexpr std::size_t kMostListed = 8;

// A small operator's integer is an axis, or else a value, such as a step's number, which would make each call
// unique. A large one's are sizes and modes.
bool is_kept(std::int64_t integer, std::size_t inputs) {
  return inputs >= 7 || (integer >= -4 && integer <= 4);
}

struct DenseTensor {
  std::int64_t type;
  std::int64_t rank;
  Address sizes;
  Address strides;
  std::int64_t elements;
};

// Nullopt unless the sizes multiply to the number of elements. Symbolic ones may not.
std::optional<DenseTensor> tensor_from(Address rank_field) {
  DenseTensor tensor{value_at<std::uint16_t>(rank_field + kTensorType), value_at<std::int64_t>(rank_field),
                     rank_field + 8, rank_field + 8 + 8 * kInlineRank,
                     value_at<std::int64_t>(rank_field + kTensorElements)};
  if (tensor.rank < 0 || tensor.rank > kMostRank) return std::nullopt;
  if (tensor.rank > kInlineRank) {
    tensor.sizes = value_at<Address>(tensor.sizes);
    tensor.strides = tensor.sizes + 8 * tensor.rank;
  }
  std::uint64_t product = 1;
  for (std::int64_t axis = 0; axis < tensor.rank; ++axis)
    product *= value_at<std::uint64_t>(tensor.sizes + 8 * axis);
  if (product != static_cast<std::uint64_t>(tensor.elements)) return std::nullopt;
  return tensor;
}

// The one offset that fits, or 0.
template <typename Fits>
int only_offset(int first, int last, const Fits& fits) {
  int found = 0;
  for (int offset = first; offset <= last; offset += 8) {
    if (!fits(offset)) continue;
    if (found != 0) return 0;
    found = offset;
  }
  return found;
}

template <typename Pointer>
bool bind_symbol(void* library, const char* name, Pointer& pointer) {
  pointer = reinterpret_cast<Pointer>(dlsym(library, name));
  return pointer != nullptr;
}

std::uint64_t libraries_ever_loaded() {
  std::uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* result) {
        *static_cast<std::uint64_t*>(result) = library->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

}  // namespace

class TorchLibrary::Packer {
 public:
  Packer(TorchLibrary& torch, std::span<std::int64_t> words) : torch_(torch), words_(words) {}

  std::size_t pack(std::span<const Value> inputs) {
    for (const Value& input : inputs) {
      if (const auto tensor = dense_tensor(input)) {
        put(InputKind::tensor);
        put(*tensor);
      } else if (input.is_boolean() ||
                 (input.tag == Value::integer && is_kept(input.payload, inputs.size()))) {
        put(InputKind::integer);
        put(input.payload);
      } else if (torch_.is_list(input)) {
        put_list(input.list_items());
      } else {
        put(InputKind::other);
      }
    }
    return used_ <= words_.size() ? used_ : 0;
  }

 private:
  std::optional<DenseTensor> dense_tensor(const Value& value) {
    const Address rank_field = torch_.rank_field_of(value);
    return rank_field != nullptr ? tensor_from(rank_field) : std::nullopt;
  }

  void put(std::int64_t word) {
    if (used_ < words_.size()) words_[used_] = word;
    ++used_;
  }
  void put(InputKind kind) { put(static_cast<std::int64_t>(kind)); }
  void put(const DenseTensor& tensor) {
    put(tensor.type);
    put(tensor.rank);
    for (const Address values : {tensor.sizes, tensor.strides}) {
      for (std::int64_t axis = 0; axis < tensor.rank; ++axis) put(value_at<std::int64_t>(values + 8 * axis));
    }
  }

  void put_list(std::span<const Value> items) {
    const auto is_integer = [](const Value& item) { return item.tag == Value::integer || item.is_boolean(); };
    if (items.size() <= static_cast<std::size_t>(kMostRank) &&
        std::all_of(items.begin(), items.end(), is_integer)) {
      put(InputKind::integers);
      put(std::ssize(items));
      for (const Value& item : items) put(item.payload);
      return;
    }
    std::array<DenseTensor, kMostListed> listed;
    std::size_t count = 0;
    std::int64_t elements = 0;
    for (const Value& item : items) {
      const auto tensor = dense_tensor(item);
      if (!tensor) continue;
      if (count < listed.size()) listed[count] = *tensor;
      ++count;
      elements += tensor->elements;
    }
    if (count == 0) return put(InputKind::other);
    // An optimiser's list holds every parameter of the model, so it stands as one flat tensor.
    constexpr std::int64_t kUnitStride = 1;
    if (count > listed.size()) {
      listed[0] = {listed[0].type, 1, reinterpret_cast<Address>(&elements),
                   reinterpret_cast<Address>(&kUnitStride), elements};
      count = 1;
    }
    put(InputKind::tensors);
    put(std::ssize(items));
    put(static_cast<std::int64_t>(count));
    for (const DenseTensor& tensor : std::span(listed).first(count)) put(tensor);
  }

  TorchLibrary& torch_;
  std::span<std::int64_t> words_;
  std::size_t used_ = 0;
};

TorchLibrary* TorchLibrary::find() {
  static std::atomic<TorchLibrary*> found = nullptr;
  static std::atomic<std::uint64_t> searched_at = 0;
  if (found != nullptr) return found;
  const std::uint64_t loaded = libraries_ever_loaded();
  if (searched_at == loaded) return nullptr;
  // Never closed, since the library keeps our callbacks.
  if (void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD)) {
    static auto* const torch = new TorchLibrary(library);
    return found = torch;
  }
  searched_at = loaded;
  return nullptr;
}

TorchLibrary::TorchLibrary(void* library) {
  static_assert(sizeof(Callback) == 40 && sizeof(Value) == 16);
  constexpr unsigned kMajorVersionShift = 56;
  std::uint64_t (*version)() = nullptr;
  // The earlier of the releases that have the other symbols lack this one.
  if (bind_symbol(library, "aoti_torch_abi_version", version) && version() >> kMajorVersionShift != 2) return;
  is_usable_ =
      bind_symbol(library, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE", add_callback_) &&
      bind_symbol(library, "_ZN2at14removeCallbackEm", remove_callback_) &&
      bind_symbol(library, "_ZNK2at14RecordFunction4nameEv", name_) &&
      bind_symbol(library, "_ZN2at14RecordFunction15currentThreadIdEv", this_thread_) &&
      bind_symbol(library, "_ZN2at15sequence_number4peekEv", next_sequence_) &&
      bind_symbol(library, "_ZNK3c106IValue9isIntListEv", is_integer_list_) &&
      bind_symbol(library, "_ZNK3c106IValue12isTensorListEv", is_tensor_list_) &&
      bind_symbol(library, "_ZTVN3c1010TensorImplE", dense_tensor_class_);
  // An object points past the two words that head its class's table.
  if (is_usable_) dense_tensor_class_ += 16;
}

std::string TorchLibrary::refusal() const {
  const char* lost = !is_usable_                ? "Kernels have no operators"
                     : sequence_at_ == kGivenUp ? "Operators have no shapes, and backward ones no lines"
                     : sizes_at_ == kGivenUp    ? "Operators have no shapes"
                                                : nullptr;
  if (lost == nullptr) return {};
  return std::string(lost) +
         ", because lightgap does not know how this build of PyTorch records them. Use a release of PyTorch "
         "2, "
         "or a newer lightgap.";
}

std::uint64_t TorchLibrary::add_callback(Scope scope, Start start, End end) const {
  Callback callback{.start = start, .end = end, .needs_inputs = scope == Scope::function};
  callback.scopes[static_cast<std::size_t>(scope)] = true;
  return add_callback_(callback);
}

// As one of ATen's operators starts, its number is the thread's next or -1, and it has inputs.
void TorchLibrary::find_sequence_in(Address call) {
  const std::int64_t next = next_sequence_();
  const int found = only_offset(96, 320, [&](int at) {
    const Address field = call + at;
    if (!is_readable(field, kCallForwardThread + 8)) return false;
    const auto number = value_at<std::int64_t>(field);
    const auto count = value_at<std::size_t>(field + kCallInputCount);
    const auto* inputs = value_at<const Value*>(field + kCallInputs);
    return (number == -1 || number == next) && value_at<std::uint64_t>(field + kCallForwardThread) == 0 &&
           count > 0 && count <= 64 &&
           is_readable(reinterpret_cast<Address>(inputs), count * sizeof(Value)) &&
           std::all_of(inputs, inputs + count, [](const Value& input) {
             return input.tag <= Value::last && (input.tag != Value::tensor || is_readable(input.object()));
           });
  });
  int unknown = kUnknown;
  if (found != 0 || ++calls_studied_ == kMostStudied)
    sequence_at_.compare_exchange_strong(unknown, found != 0 ? found : kGivenUp);
}

TorchLibrary::Sequence TorchLibrary::sequence_of(Address call) const {
  const int at = sequence_at_.load(std::memory_order_relaxed);
  if (at <= kUnknown) return {};
  return {value_at<std::int64_t>(call + at), value_at<std::uint64_t>(call + at + kCallForwardThread)};
}

[[gnu::noinline]] void TorchLibrary::find_sizes_in(Address tensor) {
  if (!is_readable(tensor) || value_at<Address>(tensor) != dense_tensor_class_) return;
  bool is_too_small = false;
  const int found = only_offset(40, 88, [&](int offset) {
    const Address field = tensor + offset;
    if (!is_readable(field, kTensorHasDevice + 4) || value_at<std::uint64_t>(field) > kInlineRank)
      return false;
    const auto read = tensor_from(field);
    if (!read || read->type > 127 || value_at<std::uint8_t>(field + kTensorHasDevice) != 1) return false;
    is_too_small = is_too_small || read->elements < 2;
    return read->elements >= 2;
  });
  int unknown = kUnknown;
  if (found != 0 || (!is_too_small && ++tensors_studied_ == kMostStudied))
    sizes_at_.compare_exchange_strong(unknown, found != 0 ? found : kGivenUp);
}

// Null unless it is a dense tensor. A sparse, nested or undefined one is of another class.
Address TorchLibrary::rank_field_of(const Value& value) {
  if (value.tag != Value::tensor) return nullptr;
  if (sizes_at_.load(std::memory_order_relaxed) == kUnknown) find_sizes_in(value.object());
  const int at = sizes_at_.load(std::memory_order_relaxed);
  return at > kUnknown && value_at<Address>(value.object()) == dense_tensor_class_ ? value.object() + at
                                                                                   : nullptr;
}

[[gnu::noinline]] void TorchLibrary::find_list_tag_in(const Value& value) {
  if (value.tag > Value::last_list || !(is_integer_list_(&value) || is_tensor_list_(&value))) return;
  const Address items = value.object() + Value::kListItems;
  const std::int64_t bytes =
      is_readable(items, 16) ? value_at<std::int64_t>(items + 8) - value_at<std::int64_t>(items) : -1;
  const bool looks_right =
      bytes >= 0 && bytes % std::int64_t{sizeof(Value)} == 0 &&
      (bytes == 0 || is_readable(value_at<Address>(items), static_cast<std::size_t>(bytes)));
  if (bytes != 0) list_tag_ = looks_right ? static_cast<int>(value.tag) : kGivenUp;
}

bool TorchLibrary::is_list(const Value& value) {
  if (value.tag <= Value::integer) return false;
  if (list_tag_.load(std::memory_order_relaxed) == kUnknown) find_list_tag_in(value);
  return list_tag_.load(std::memory_order_relaxed) == static_cast<int>(value.tag);
}

std::span<const TorchLibrary::Value> TorchLibrary::inputs_of(Address call) const {
  const int at = sequence_at_.load(std::memory_order_relaxed);
  if (at <= kUnknown) return {};
  return {value_at<const Value*>(call + at + kCallInputs),
          value_at<std::size_t>(call + at + kCallInputCount)};
}

[[gnu::flatten]] std::size_t TorchLibrary::pack_inputs(Address call, std::span<std::int64_t> words) {
  return Packer(*this, words.first(std::min(words.size(), limits::kInputWords))).pack(inputs_of(call));
}

bool TorchLibrary::is_off_gpu(Address call) {
  bool has_tensor = false;
  for (const Value& input : inputs_of(call)) {
    for (const Value& item : is_list(input) ? input.list_items() : std::span(&input, 1)) {
      const Address rank_field = rank_field_of(item);
      if (rank_field == nullptr) continue;
      if (value_at<std::int8_t>(rank_field + kTensorDevice) == kCudaDevice) return false;
      has_tensor = true;
    }
  }
  return has_tensor;
}

}  // namespace lightgap::agent
