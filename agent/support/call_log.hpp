#pragma once

// With LIGHTGAP_LOG=FILE, a line for every CUPTI call, driver call and callback. For diagnosis only:
// it is slow.

#include <string_view>

namespace lightgap::agent {

bool call_log_enabled();
void log_call(std::string_view what, std::string_view name, long long value) noexcept;

}  // namespace lightgap::agent
