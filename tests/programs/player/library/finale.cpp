#include "tests/programs/player/library/finale.hpp"

namespace player {
namespace {

struct LibraryFinale {
  void (*action)() = nullptr;

  ~LibraryFinale() {
    if (action != nullptr) action();
  }
} finale;

}  // namespace

void at_library_destruction(void (*action)()) { finale.action = action; }

}  // namespace player
