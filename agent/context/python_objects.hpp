#pragma once

// Reads CPython's frames, code objects and strings by a layout. All is inline, so that a walk down the stack
// can be compiled for one layout.

#include <algorithm>

#include "agent/context/foreign_memory.hpp"
#include "agent/context/python_layout.hpp"
#include "agent/support/hash.hpp"

namespace lightgap::agent {

struct PythonObjects {
  // Offsets in every object, to which PythonLayout::header_extra is added.
  static constexpr int kObjectType = 8;
  static constexpr int kObjectLength = 16;
  static constexpr int kStringHash = 24;
  static constexpr int kStringFlags = 32;
  static constexpr int kTypeInstanceBytes = 32;
  static constexpr int kBytesData = 32;

  struct Text {
    Address data = nullptr;
    std::size_t length = 0;
    std::size_t width = 1;

    Address end() const { return data + length * width; }
  };

  const PythonLayout& layout;
  Address code_type;

  Address innermost_of(Address thread) const {
    const auto frame = value_at<Address>(thread + layout.state_frame);
    return layout.current_frame == PythonLayout::kAbsent || frame == nullptr
               ? frame
               : value_at<Address>(frame + layout.current_frame);
  }

  Address caller_of(Address frame) const { return value_at<Address>(frame + layout.frame_previous); }
  Address type_of(Address object) const {
    return value_at<Address>(object + kObjectType + layout.header_extra());
  }

  bool is_call_from_c(Address frame) const {
    constexpr std::uint8_t kOwnedByInterpreter = 3;
    return layout.frame_owner != PythonLayout::kAbsent &&
           value_at<std::uint8_t>(frame + layout.frame_owner) >= kOwnedByInterpreter;
  }

  Address executable_of(Address frame) const {
    const auto tagged = value_at<Address>(frame + layout.frame_code);
    return tagged - bits_of(tagged) % 4;  // From 3.14, the low bits are a tag.
  }

  // Null for a frame that runs no Python code.
  Address code_of(Address frame) const {
    if (is_call_from_c(frame)) return nullptr;
    const Address code = executable_of(frame);
    return code != nullptr && type_of(code) == code_type ? code : nullptr;
  }

  Address file_of(Address code) const { return value_at<Address>(code + layout.code_file); }
  Address name_of(Address code) const { return value_at<Address>(code + layout.code_file + 8); }
  Address lines_of(Address code) const { return value_at<Address>(code + layout.code_lines); }

  int offset_in(Address frame, Address code) const {
    if (layout.instruction_bytes != 0)
      return value_at<int>(frame + layout.frame_instruction) * layout.instruction_bytes;
    Address bytecode = code + layout.code_bytes;
    if (layout.frame_bytecode_copy != PythonLayout::kAbsent) {
      const auto copies = value_at<Address>(bytecode - 8);
      bytecode =
          value_at<Address>(copies + 8 + 8L * value_at<std::int32_t>(frame + layout.frame_bytecode_copy));
    }
    return static_cast<int>(bits_of(value_at<Address>(frame + layout.frame_instruction)) - bits_of(bytecode));
  }

  Text text_of(Address string) const {
    constexpr std::uint32_t kCompact = 0x20;
    constexpr std::uint32_t kCompactAscii = 0x60;
    const std::uint32_t flags =
        value_at<std::uint32_t>(string + kStringFlags + layout.header_extra()) >> layout.text_flags_shift;
    const auto length = value_at<std::size_t>(string + kObjectLength + layout.header_extra());
    if ((flags & kCompactAscii) == kCompactAscii) [[likely]]
      return {string + layout.ascii_text, length};
    if ((flags & kCompact) == 0) return {string + layout.ascii_text};
    return {string + layout.wide_text, length, flags >> 2U & 7U};
  }

  // Stands for the code and the place in it of each frame from this one outwards.
  //
  // A freed code object's address is soon another's: a notebook's next cell, or the next exec(). From 3.12 a
  // serial number tells them apart. Before, the name, the end of the file's path and the first lines do.
  std::uint64_t hash_of_stack(Address frame, std::size_t most_frames) const {
    std::uint64_t places = 0;
    TextSum path_ends;
    TextSum path_middles;
    TextSum first_lines;
    for (; frame != nullptr && most_frames > 0; frame = caller_of(frame)) {
      const Address code = code_of(frame);
      if (code == nullptr) continue;
      --most_frames;
      const auto offset = static_cast<std::uint32_t>(offset_in(frame, code));
      if (layout.code_serial != PythonLayout::kAbsent) {
        places =
            mix(places + bits_of(code), pair_of(value_at<std::uint32_t>(code + layout.code_serial), offset));
        continue;
      }
      const Address path_end = text_of(file_of(code)).end();
      const Address lines = lines_of(code);
      path_ends.add_before(path_end);
      path_middles.add_before(path_end - 16);
      first_lines.add_before(lines + kBytesData +
                             std::min<std::size_t>(value_at<std::size_t>(lines + kObjectLength), 16));
      places = mix(places + bits_of(code),
                   value_at<std::uint64_t>(name_of(code) + kStringHash) +
                       pair_of(value_at<std::uint32_t>(code + layout.code_first_line), offset));
    }
    return first_lines.mixed_with(path_middles.mixed_with(path_ends.mixed_with(places)));
  }

 private:
  // Fletcher's sums of 16 bytes from each frame. A change in one or two frames always shows.
  class TextSum {
   public:
    // What lies before a short text is its object's header.
    void add_before(Address end) {
      sum_ += value_at<Words>(end - sizeof(Words));
      sum_of_sums_ += sum_;
    }
    std::uint64_t mixed_with(std::uint64_t hash) const {
      return mix(mix(hash + sum_[0], sum_[1]) + sum_of_sums_[0], sum_of_sums_[1]);
    }

   private:
    using Words [[gnu::vector_size(16)]] = std::uint64_t;

    Words sum_{};
    Words sum_of_sums_{};
  };
};

}  // namespace lightgap::agent
