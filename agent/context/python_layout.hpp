#pragma once

// Where CPython keeps a thread's frames, in bytes, on 64-bit Linux. From each version's headers.

#include <cstdint>
#include <string_view>

namespace lightgap::agent {

struct PythonLayout {
  static constexpr int kAbsent = -1;

  std::string_view version;
  bool free_threaded;
  int code_bytes;  // The size of a code object. From 3.11, its bytecode follows.
  int state_frame;
  int current_frame;  // Where a second load is needed.
  int frame_previous;
  int frame_code;
  int frame_instruction;
  int instruction_bytes;  // Before 3.11 the instruction is an index in this unit. Later it is a pointer: 0.
  int frame_owner;        // Where a frame may stand for a call from C.
  int code_file;          // The name follows it.
  int code_serial;
  int code_first_line;
  int code_lines;
  int ascii_text;
  int wide_text;
  int text_flags_shift = 0;
  int frame_bytecode_copy = kAbsent;  // Without a GIL, each thread runs a copy of the bytecode.

  // Without a GIL, an object's header is longer.
  constexpr int header_extra() const { return free_threaded ? 16 : 0; }
};

// clang-format off
inline constexpr PythonLayout kPythonLayouts[] = {
    {"3.9.",  false, 176, 24, -1, 24, 32, 104, 1, -1, 104,  -1, 40, 120, 48, 72},
    {"3.10.", false, 176, 24, -1, 24, 32,  96, 2, -1, 104,  -1, 40, 120, 48, 72},
    {"3.11.", false, 184, 56,  8, 48, 32,  56, 0, -1, 112,  -1, 72, 136, 48, 72},
    {"3.12.", false, 192, 56,  0,  8,  0,  56, 0, 70, 112,  92, 68, 136, 40, 56},
    {"3.13.", false, 200, 72, -1,  8,  0,  56, 0, 70, 112,  92, 68, 136, 40, 56},
    {"3.13.", true,  216, 72, -1,  8,  0,  56, 0, 70, 128, 108, 84, 152, 56, 72},
    {"3.14.", false, 208, 72, -1,  8,  0,  56, 0, 74, 112,  92, 68, 136, 40, 56},
    {"3.14.", true,  232, 72, -1,  8,  0,  56, 0, 78, 128, 108, 84, 152, 56, 72, 6, 72},
};
// clang-format on

}  // namespace lightgap::agent
