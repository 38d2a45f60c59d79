#pragma once

#include <string>
#include <string_view>

namespace lightgap {

// The C++ signature for a mangled symbol. Any other name comes back unchanged.
std::string demangled_name(std::string_view symbol);

// The bare name in a signature: no return type, namespace, template arguments or parameters.
std::string function_name(std::string_view demangled);

// Whether a kernel may wait for a peer (NCCL, NVSHMEM, DeepEP, custom and fused all-reduces).
bool is_communication_kernel(std::string_view demangled);

}  // namespace lightgap
