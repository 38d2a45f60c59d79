// NVIDIA's headers as the driver itself sees them: each versioned and per-thread name is declared
// on its own, and no macro renames one to another.
#pragma once

#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>
