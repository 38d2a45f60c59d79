#include <span>

#include "tools/simulator/driver/entry.hpp"
#include "tools/simulator/driver/services.hpp"

namespace lightgap::simulator {
namespace {

void start(const Launch& launch, CUstream handle) {
  Stream& stream = stream_of(handle);
  submit(stream, plan_launch(launch));
}

void launch_plain(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                  unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
                  void** /*arguments*/, void** /*extra*/) {
  start({.function = function,
         .grid = {grid_x, grid_y, grid_z},
         .block = {block_x, block_y, block_z},
         .shared_bytes = shared_bytes},
        stream);
}

void launch_cooperative(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** /*arguments*/) {
  start({.function = function,
         .grid = {grid_x, grid_y, grid_z},
         .block = {block_x, block_y, block_z},
         .shared_bytes = shared_bytes,
         .cooperative = true},
        stream);
}

void launch_on_devices(CUDA_LAUNCH_PARAMS* launches, unsigned devices, unsigned /*flags*/) {
  for (const CUDA_LAUNCH_PARAMS& one : std::span(&at(launches), devices)) {
    launch_cooperative(one.function, one.gridDimX, one.gridDimY, one.gridDimZ, one.blockDimX, one.blockDimY,
                       one.blockDimZ, one.sharedMemBytes, one.hStream, nullptr);
  }
}

void launch_extended(const CUlaunchConfig* config, CUfunction function, void** /*arguments*/,
                     void** /*extra*/) {
  require(config != nullptr && (config->attrs != nullptr || config->numAttrs == 0));
  Launch launch{.function = function,
                .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                .shared_bytes = config->sharedMemBytes};
  for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
      launch.cooperative = attribute.value.cooperative != 0;
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
      const auto& cluster = attribute.value.clusterDim;
      launch.cluster = {cluster.x, cluster.y, cluster.z};
    }
  }
  start(launch, config->hStream);
}

Extent extent_of(int x, int y, int z) {
  require(x > 0 && y > 0 && z > 0);
  return {static_cast<unsigned>(x), static_cast<unsigned>(y), static_cast<unsigned>(z)};
}

void set_legacy_block(CUfunction function, int x, int y, int z) {
  driver().functions.get(function).legacy_block = extent_of(x, y, z);
}

void set_legacy_shared(CUfunction function, unsigned bytes) {
  driver().functions.get(function).legacy_shared_bytes = bytes;
}

void launch_legacy_in_stream(CUfunction handle, int width, int height, CUstream stream) {
  const Function& function = driver().functions.get(handle);
  start({.function = handle,
         .grid = extent_of(width, height, 1),
         .block = function.legacy_block,
         .shared_bytes = function.legacy_shared_bytes},
        stream);
}

void launch_legacy(CUfunction function, int width, int height) {
  launch_legacy_in_stream(function, width, height, nullptr);
}

void launch_legacy_block(CUfunction function) { launch_legacy(function, 1, 1); }

template <typename Parameters>
Launch plan_node(CUfunction function, const Parameters& node) {
  return plan_launch(Launch{.function = function,
                            .grid = {node.gridDimX, node.gridDimY, node.gridDimZ},
                            .block = {node.blockDimX, node.blockDimY, node.blockDimZ},
                            .shared_bytes = node.sharedMemBytes});
}

}  // namespace

Launch plan_launch(const CUDA_KERNEL_NODE_PARAMS_v1& node) { return plan_node(node.func, node); }

Launch plan_launch(const CUDA_KERNEL_NODE_PARAMS_v2& node) {
  return plan_node(node.func != nullptr ? node.func : reinterpret_cast<CUfunction>(node.kern), node);
}

Launch plan_launch(Launch launch) {
  const Function& function = driver().functions.get(launch.function);
  const auto& [grid_x, grid_y, grid_z] = launch.grid;
  require(launch.grid.volume() > 0 && grid_x <= INT32_MAX && std::max(grid_y, grid_z) <= UINT16_MAX);
  require(launch.block.volume() > 0 && launch.block.volume() <= 1024 && launch.block.z <= 64);
  require(std::int64_t{launch.shared_bytes} + function.kernel->static_shared_bytes <=
          scenario().chip.most_shared_bytes());
  launch.kernel = function.kernel;
  ensure_loaded(*function.module);
  return launch;
}

DRIVER_ENTRY_PTSZ(cuLaunchKernel, 11, launch_plain)
DRIVER_ENTRY_PTSZ(cuLaunchKernelEx, 4, launch_extended)
DRIVER_ENTRY_PTSZ(cuLaunchCooperativeKernel, 10, launch_cooperative)
DRIVER_ENTRY(cuLaunchCooperativeKernelMultiDevice, 3, launch_on_devices)
DRIVER_ENTRY(cuFuncSetBlockShape, 4, set_legacy_block)
DRIVER_ENTRY(cuFuncSetSharedSize, 2, set_legacy_shared)
DRIVER_ENTRY(cuLaunch, 1, launch_legacy_block)
DRIVER_ENTRY(cuLaunchGrid, 3, launch_legacy)
DRIVER_ENTRY(cuLaunchGridAsync, 4, launch_legacy_in_stream)

}  // namespace lightgap::simulator
