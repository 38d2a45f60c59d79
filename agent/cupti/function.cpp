#include "agent/cupti/function.hpp"

#include <cuda.h>
#include <fmt/core.h>

namespace lightgap::agent {
namespace {

std::string describe(Library library, const char* function, int code) {
  if (code == kFunctionMissing) return fmt::format("{} is missing from the loaded library", function);
  const char* name = nullptr;
  if (library == Library::cupti) {
    static const LIGHTGAP_FUNCTION(cupti, cuptiGetResultString);
    cuptiGetResultString.attempt(static_cast<CUptiResult>(code), &name);
  } else if (library == Library::driver) {
    static const LIGHTGAP_FUNCTION(driver, cuGetErrorName);
    cuGetErrorName.attempt(static_cast<CUresult>(code), &name);
  }
  return fmt::format("{} returned {} ({})", function, name != nullptr ? name : "an error", code);
}

}  // namespace

VendorError::VendorError(Library library, const char* function, int code)
    : Error(describe(library, function, code)), library_(library), code_(code) {}

}  // namespace lightgap::agent
