// Contexts, modules, launches, streams and events.
#define CUDA_ENABLE_DEPRECATED  // For the legacy launch.
#include <cudaProfiler.h>

#include <array>
#include <cstdio>
#include <list>

#include "tests/programs/player/stage.hpp"

namespace player {
namespace {

constexpr const char* kImage = "any image loads";

void switch_to(Actor& actor, const std::string& name, CUdevice device, bool primary) {
  actor.context = named<Context*>().find_or(name, [&] {
    static auto* const all = new std::list<Context>;
    Context& context = all->emplace_back();
    context.name = name;
    context.device = device;
    context.primary = primary;
    CHECK(cuInit(0));
    CHECK(primary ? cuDevicePrimaryCtxRetain(&context.handle, device)
                  : cuCtxCreate(&context.handle, nullptr, 0, device));
    return &context;
  });
  CHECK(cuCtxSetCurrent(actor.context->handle));
  actor.context_is_current = true;
}

void switch_to_device(Actor& actor, CUdevice device) {
  switch_to(actor, "device " + std::to_string(device), device, true);
}

void initialise(Actor& /*actor*/) { CHECK(cuInit(0)); }

Step device(Statement& statement) {
  return [ordinal = parse_number(statement.word(1))](Actor& actor) { switch_to_device(actor, ordinal); };
}

Step context(Statement& statement) {
  return [name = statement.word(1), ordinal = statement.number("device", 0)](Actor& actor) {
    switch_to(actor, actor.expand(name), ordinal, false);
  };
}

void destroy_context(Actor& actor) {
  const Context& context = *named<Context*>().take(context_of(actor).name);
  CHECK(context.primary ? cuDevicePrimaryCtxRelease(context.device) : cuCtxDestroy(context.handle));
  actor.context = nullptr;
}

CUmodule new_module() {
  CUmodule module = nullptr;
  CHECK(cuModuleLoadData(&module, kImage));
  return module;
}

Step load(Statement& statement) {
  return [name = statement.word(1, "main")](Actor& actor) {
    Context& context = context_of(actor);
    context.modules.set(name, new_module());
  };
}

Step unload(Statement& statement) {
  return [name = statement.word(1, "main")](Actor& actor) {
    CHECK(cuModuleUnload(context_of(actor).modules.take(name)));
  };
}

std::array<unsigned, 3> parse_extent(const std::string& text) {
  std::array<unsigned, 3> extent{1, 1, 1};
  std::size_t start = 0;
  for (unsigned& size : extent) {
    const std::size_t comma = text.find(',', start);
    size = parse_number(text.substr(start, comma - start));
    if (comma == std::string::npos) break;
    start = comma + 1;
  }
  return extent;
}

class Launch {
 public:
  explicit Launch(Statement& statement)
      : name_(statement.word(1)),
        module_(statement.option("module", "main")),
        stream_(statement.option("stream")),
        via_(statement.choice("via", {"kernel", "ex", "cooperative", "legacy", "library"})),
        grid_(parse_extent(statement.option("grid", "1024"))),
        block_(parse_extent(statement.option("block", "256"))),
        shared_bytes_(statement.number("smem", 0)),
        count_(statement.number("count", 1)),
        expected_(statement.number("expect", CUDA_SUCCESS)),
        per_thread_(statement.number("ptsz", 0) != 0) {}

  void operator()(Actor& actor) const {
    CUfunction function = find_function(context_of(actor), actor.expand(name_));
    CUstream stream = stream_of(actor, stream_);
    const auto [grid_x, grid_y, grid_z] = grid_;
    const auto [block_x, block_y, block_z] = block_;
    if (via_ == "ex") {
      const CUlaunchConfig config{grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes_, stream};
      repeat(cuLaunchKernelEx, "cuLaunchKernelEx", &config, function, nullptr, nullptr);
    } else if (via_ == "cooperative") {
      repeat(cuLaunchCooperativeKernel, "cuLaunchCooperativeKernel", function, grid_x, grid_y, grid_z,
             block_x, block_y, block_z, shared_bytes_, stream, nullptr);
    } else if (via_ == "legacy") {
      CHECK(cuFuncSetBlockShape(function, block_x, block_y, block_z));
      CHECK(cuFuncSetSharedSize(function, shared_bytes_));
      repeat(cuLaunchGridAsync, "cuLaunchGridAsync", function, grid_x, grid_y, stream);
    } else {
      repeat(cuLaunchKernel, "cuLaunchKernel", function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
             shared_bytes_, stream, nullptr, nullptr);
    }
  }

 private:
  CUfunction find_function(Context& context, const std::string& name) const {
    if (via_ == "library") {
      CUlibrary library = named<CUlibrary>().find_or(module_, [] {
        CUlibrary loaded = nullptr;
        CHECK(cuLibraryLoadData(&loaded, kImage, nullptr, nullptr, 0, nullptr, nullptr, 0));
        return loaded;
      });
      CUkernel kernel = nullptr;
      check(cuLibraryGetKernel(&kernel, library, name.c_str()), name.c_str());
      return reinterpret_cast<CUfunction>(kernel);
    }
    CUfunction function = nullptr;
    check(cuModuleGetFunction(&function, context.modules.find_or(module_, new_module), name.c_str()),
          name.c_str());
    return function;
  }

  template <typename Function, typename... Arguments>
  void repeat(Function* plain, const char* entry_name, Arguments... arguments) const {
    Function* launch = entry_point(plain, entry_name, per_thread_);
    for (std::uint64_t done = 0; done < count_; ++done) check(launch(arguments...), entry_name, expected_);
  }

  std::string name_;
  std::string module_;
  std::string stream_;
  std::string via_;
  std::array<unsigned, 3> grid_;
  std::array<unsigned, 3> block_;
  unsigned shared_bytes_;
  std::uint64_t count_;
  std::uint64_t expected_;
  bool per_thread_;
};

CUevent event_of(Actor& actor, const std::string& name) {
  return context_of(actor).events.find_or(name, [] {
    CUevent event = nullptr;
    CHECK(cuEventCreate(&event, CU_EVENT_DEFAULT));
    return event;
  });
}

Step record(Statement& statement) {
  return [event = statement.word(1), stream = statement.option("stream")](Actor& actor) {
    CHECK(cuEventRecord(event_of(actor, event), stream_of(actor, stream)));
  };
}

Step wait_event(Statement& statement) {
  return [event = statement.word(1), stream = statement.option("stream")](Actor& actor) {
    CHECK(cuStreamWaitEvent(stream_of(actor, stream), event_of(actor, event), 0));
  };
}

Step synchronise(Statement& statement) {
  return [event = statement.option("event"), stream = statement.option("stream")](Actor& actor) {
    context_of(actor);
    if (!event.empty()) {
      CHECK(cuEventSynchronize(event_of(actor, event)));
    } else if (!stream.empty()) {
      CHECK(cuStreamSynchronize(stream_of(actor, stream)));
    } else {
      CHECK(cuCtxSynchronize());
    }
  };
}

Step query(Statement& statement) {
  return [event = statement.option("event"), stream = statement.option("stream")](Actor& actor) {
    const CUresult result =
        event.empty() ? cuStreamQuery(stream_of(actor, stream)) : cuEventQuery(event_of(actor, event));
    if (result != CUDA_ERROR_NOT_READY) check(result, "the query");
    std::puts(result == CUDA_SUCCESS ? "ready" : "not ready");
  };
}

Step elapsed(Statement& statement) {
  return [start = statement.word(1), end = statement.word(2),
          quiet = statement.number("quiet", 0)](Actor& actor) {
    float milliseconds = 0;
    CHECK(cuEventElapsedTime(&milliseconds, event_of(actor, start), event_of(actor, end)));
    if (quiet == 0) std::printf("%.6f\n", milliseconds);
  };
}

template <CUresult (*Call)()>
void in_context(Actor& actor) {
  context_of(actor);
  CHECK(Call());
}

}  // namespace

Context& context_of(Actor& actor) {
  if (actor.context == nullptr) {
    switch_to_device(actor, 0);
  } else if (!actor.context_is_current) {
    CHECK(cuCtxSetCurrent(actor.context->handle));
    actor.context_is_current = true;
  }
  return *actor.context;
}

CUstream stream_of(Actor& actor, const std::string& name) {
  Context& context = context_of(actor);
  const std::string& chosen = name.empty() ? actor.default_stream : name;
  if (chosen.empty()) return nullptr;
  return context.streams.find_or(chosen, [&] {
    CUstream stream = nullptr;
    CHECK(
        cuStreamCreate(&stream, chosen.starts_with("blocking") ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING));
    return stream;
  });
}

Commands kernel_commands() {
  return {
      {"init", without_arguments<initialise>},
      {"device", device},
      {"context", context},
      {"destroy-context", without_arguments<destroy_context>},
      {"profiler-start", without_arguments<in_context<cuProfilerStart>>},
      {"profiler-stop", without_arguments<in_context<cuProfilerStop>>},
      {"load", load},
      {"unload", unload},
      {"launch", [](Statement& statement) -> Step { return Launch(statement); }},
      {"record", record},
      {"wait-event", wait_event},
      {"sync", synchronise},
      {"query", query},
      {"elapsed", elapsed},
  };
}

}  // namespace player
