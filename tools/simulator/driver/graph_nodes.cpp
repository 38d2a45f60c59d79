// Building a graph node by node, and reading it back.
#include <algorithm>

#include "tools/simulator/driver/entry.hpp"
#include "tools/simulator/driver/services.hpp"

namespace lightgap::simulator {
namespace {

void add(CUgraphNode* handle, CUgraph graph, const Work& work) {
  require(handle != nullptr);
  *handle = add_node(graph_of(graph), work).handle;
}

void add_empty(CUgraphNode* handle, CUgraph graph, const CUgraphNode* /*after*/, std::size_t /*count*/) {
  add(handle, graph, {});
}

template <typename Parameters>
void add_kernel(CUgraphNode* handle, CUgraph graph, const CUgraphNode* /*after*/, std::size_t /*count*/,
                const Parameters* parameters) {
  add(handle, graph, plan_launch(at(parameters)));
}

void add_copy(CUgraphNode* handle, CUgraph graph, const CUgraphNode* /*after*/, std::size_t /*count*/,
              const CUDA_MEMCPY3D* copy, CUcontext /*context*/) {
  require(at(copy).Height <= 1 && copy->Depth <= 1, CUDA_ERROR_NOT_SUPPORTED);
  const CUdeviceptr to =
      copy->dstMemoryType == CU_MEMORYTYPE_HOST ? to_address(copy->dstHost) : copy->dstDevice;
  const CUdeviceptr from =
      copy->srcMemoryType == CU_MEMORYTYPE_HOST ? to_address(copy->srcHost) : copy->srcDevice;
  add(handle, graph, plan_copy(to + copy->dstXInBytes, from + copy->srcXInBytes, copy->WidthInBytes, true));
}

void add_fill(CUgraphNode* handle, CUgraph graph, const CUgraphNode* /*after*/, std::size_t /*count*/,
              const CUDA_MEMSET_NODE_PARAMS* fill, CUcontext /*context*/) {
  require(at(fill).height <= 1, CUDA_ERROR_NOT_SUPPORTED);
  add(handle, graph, plan_fill(fill->dst, fill->value, fill->elementSize, fill->width));
}

void add_host_call(CUgraphNode* handle, CUgraph graph, const CUgraphNode* /*after*/, std::size_t /*count*/,
                   const CUDA_HOST_NODE_PARAMS* call) {
  require(at(call).fn != nullptr);
  add(handle, graph, HostCall{call->fn, call->userData});
}

void list_nodes(CUgraph graph, CUgraphNode* handles, std::size_t* count) {
  const std::vector<Node*>& nodes = graph_of(graph).nodes;
  const std::size_t room = at(count);
  for (std::size_t index = 0; handles != nullptr && index < room; ++index) {
    handles[index] = index < nodes.size() ? nodes[index]->handle : nullptr;
  }
  *count = handles == nullptr ? nodes.size() : std::min(room, nodes.size());
}

void get_type(CUgraphNode handle, CUgraphNodeType* type) { at(type) = type_of(node_of(handle).work); }

Launch& launch_of(CUgraphNode handle) { return at(std::get_if<Launch>(&node_of(handle).work)); }

template <typename Parameters>
void get_kernel(CUgraphNode handle, Parameters* parameters) {
  const Launch& launch = launch_of(handle);
  at(parameters) = {launch.function, launch.grid.x,  launch.grid.y,  launch.grid.z,
                    launch.block.x,  launch.block.y, launch.block.z, launch.shared_bytes};
}

template <typename Parameters>
void set_kernel(CUgraphNode handle, const Parameters* parameters) {
  launch_of(handle) = plan_launch(at(parameters));
}

}  // namespace

DRIVER_ENTRY(cuGraphAddEmptyNode, 4, add_empty)
DRIVER_ENTRY(cuGraphAddKernelNode, 5, add_kernel<CUDA_KERNEL_NODE_PARAMS_v1>)
DRIVER_ENTRY(cuGraphAddKernelNode_v2, 5, add_kernel<CUDA_KERNEL_NODE_PARAMS_v2>)
DRIVER_ENTRY(cuGraphAddMemcpyNode, 6, add_copy)
DRIVER_ENTRY(cuGraphAddMemsetNode, 6, add_fill)
DRIVER_ENTRY(cuGraphAddHostNode, 5, add_host_call)
DRIVER_ENTRY(cuGraphAddDependencies, 4, accept<CUgraph, const CUgraphNode*, const CUgraphNode*, std::size_t>)
DRIVER_ENTRY(cuGraphAddDependencies_v2, 5,
             accept<CUgraph, const CUgraphNode*, const CUgraphNode*, const CUgraphEdgeData*, std::size_t>)
DRIVER_ENTRY(cuGraphGetNodes, 3, list_nodes)
DRIVER_ENTRY(cuGraphNodeGetType, 2, get_type)
DRIVER_ENTRY(cuGraphKernelNodeGetParams, 2, get_kernel<CUDA_KERNEL_NODE_PARAMS_v1>)
DRIVER_ENTRY(cuGraphKernelNodeGetParams_v2, 2, get_kernel<CUDA_KERNEL_NODE_PARAMS_v2>)
DRIVER_ENTRY(cuGraphKernelNodeSetParams, 2, set_kernel<CUDA_KERNEL_NODE_PARAMS_v1>)
DRIVER_ENTRY(cuGraphKernelNodeSetParams_v2, 2, set_kernel<CUDA_KERNEL_NODE_PARAMS_v2>)

}  // namespace lightgap::simulator
