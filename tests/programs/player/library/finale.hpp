#pragma once

namespace player {

// Called by a static destructor of a shared library, which runs after that of a preloaded tool.
void at_library_destruction(void (*action)());

}  // namespace player
