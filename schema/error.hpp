#pragma once

#include <stdexcept>

namespace lightgap {

// A failure that the user can act on. The message gives the cause, then the next step.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace lightgap
