#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "tests/programs/player/stage.hpp"

namespace player {
namespace {

struct Buffer {
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  std::string kind;
};

CUresult allocate(Actor& actor, Buffer& buffer) {
  if (buffer.kind == "device") return cuMemAlloc(&buffer.address, buffer.bytes);
  if (buffer.kind == "async") return cuMemAllocAsync(&buffer.address, buffer.bytes, stream_of(actor, ""));
  if (buffer.kind == "managed") return cuMemAllocManaged(&buffer.address, buffer.bytes, CU_MEM_ATTACH_GLOBAL);
  void* host = nullptr;
  CUresult result = CUDA_SUCCESS;
  if (buffer.kind == "pinned") {
    result = cuMemAllocHost(&host, buffer.bytes);
  } else {
    host = std::calloc(buffer.bytes, 1);
  }
  buffer.address = reinterpret_cast<CUdeviceptr>(host);
  return result;
}

Step alloc(Statement& statement) {
  const Buffer wanted{0, parse_number(statement.word(2)),
                      statement.choice("kind", {"device", "async", "managed", "pinned", "pageable"})};
  return
      [name = statement.word(1), wanted, expected = statement.number("expect", CUDA_SUCCESS)](Actor& actor) {
        context_of(actor);
        Buffer buffer = wanted;
        check(allocate(actor, buffer), "the allocation", expected);
        named<Buffer>().set(name, buffer);
      };
}

Step release(Statement& statement) {
  return [name = statement.word(1)](Actor& actor) {
    context_of(actor);
    const Buffer buffer = named<Buffer>().take(name);
    if (buffer.kind == "pageable") {
      std::free(reinterpret_cast<void*>(buffer.address));
    } else if (buffer.kind == "pinned") {
      CHECK(cuMemFreeHost(reinterpret_cast<void*>(buffer.address)));
    } else if (buffer.kind == "async") {
      CHECK(cuMemFreeAsync(buffer.address, stream_of(actor, "")));
    } else {
      CHECK(cuMemFree(buffer.address));
    }
  };
}

Step copy(Statement& statement) {
  return [to_name = statement.word(1), from_name = statement.word(2),
          stream_name = statement.option("stream")](Actor& actor) {
    const Buffer to = named<Buffer>().find(to_name);
    const Buffer from = named<Buffer>().find(from_name);
    const std::size_t bytes = std::min(to.bytes, from.bytes);
    if (CUstream stream = stream_of(actor, stream_name)) {
      CHECK(cuMemcpyAsync(to.address, from.address, bytes, stream));
    } else {
      CHECK(cuMemcpy(to.address, from.address, bytes));
    }
  };
}

Step fill(Statement& statement) {
  return [name = statement.word(1), value = statement.number("value", 0),
          stream = statement.option("stream")](Actor& actor) {
    const Buffer buffer = named<Buffer>().find(name);
    CHECK(cuMemsetD8Async(buffer.address, value, buffer.bytes, stream_of(actor, stream)));
  };
}

Step export_ipc(Statement& statement) {
  return [name = statement.word(1)](Actor& actor) {
    context_of(actor);
    CUipcMemHandle handle;
    CHECK(cuIpcGetMemHandle(&handle, named<Buffer>().find(name).address));
  };
}

Step share(Statement& statement) {
  return [bytes = parse_number(statement.word(1))](Actor& actor) {
    const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED,
                                         CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                         {CU_MEM_LOCATION_TYPE_DEVICE, context_of(actor).device}};
    CUmemGenericAllocationHandle handle = 0;
    int descriptor = -1;
    CHECK(cuMemCreate(&handle, bytes, &properties, 0));
    CHECK(cuMemExportToShareableHandle(&descriptor, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    close(descriptor);
  };
}

}  // namespace

Commands memory_commands() {
  return {{"alloc", alloc}, {"free", release},   {"copy", copy},
          {"memset", fill}, {"ipc", export_ipc}, {"share", share}};
}

}  // namespace player
