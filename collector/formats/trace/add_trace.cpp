#include "collector/formats/trace/add_trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <unordered_set>
#include <utility>

#include "collector/formats/trace/operator_inputs.hpp"
#include "collector/formats/trace/origins.hpp"
#include "schema/kernel_name.hpp"
#include "schema/limits.hpp"

namespace lightgap::traces {
namespace {

using events::Id;

// "model.py(212): forward"
CallFrame python_frame(std::string_view text) {
  const std::size_t close = text.find("): ");
  const std::size_t open = text.rfind('(', close);
  if (close == std::string_view::npos || open == std::string_view::npos) return {.name = std::string(text)};
  CallFrame frame{.name = std::string(text.substr(close + 3)), .file = std::string(text.substr(0, open))};
  std::from_chars(text.data() + open + 1, text.data() + close, frame.line);
  return frame;
}

class EventWriter {
 public:
  EventWriter(const Trace& trace, const Origins& origins, ProcessBuilder& process)
      : trace_(trace), origins_(origins), process_(process) {}

  void write() {
    describe_process();
    define_paths();
    add_host_intervals();
    identify_graphs();
    auto origin = origins_.of_work.begin();
    for (const GpuWork& work : trace_.work) add_operation(work, *origin++);
    process_.flush();
  }

 private:
  struct GraphLaunch {
    std::uint32_t number = 0;
    std::uint64_t nodes = 0;  // A hash of them, whatever their order.
    bool counted = false;
  };

  // The builder's clock has no negative times, and takes 0 for none.
  std::uint64_t clock_ns(std::int64_t time_ns) const { return time_ns + offset_ns_; }

  void describe_process() {
    std::int64_t first_ns = kLatestNs;
    std::int64_t last_ns = -kLatestNs;
    const auto cover = [&](const auto& events) {
      for (const auto& event : events) {
        first_ns = std::min(first_ns, event.start_ns);
        last_ns = std::max(last_ns, event.end_ns);
      }
    };
    cover(trace_.work);
    cover(trace_.calls);
    cover(origins_.entries);
    Process process = trace_.process;
    if (first_ns <= last_ns) {
      offset_ns_ = std::max(trace_.epoch_ns, 1 - first_ns);
      process.started_ns = clock_ns(first_ns);
      process.wall_ns = last_ns - first_ns;
    }
    process_.describe(std::move(process));
    for (auto [ordinal, device] : trace_.devices) {
      device.ordinal = ordinal;
      if (device.name.empty()) device.name = "GPU (model not stated)";
      process_.define(ordinal, std::move(device));
    }
  }

  void define_paths() {
    for (const PathTree::Node& node : origins_.ranges.nodes()) {
      ranges_.push_back(ranges_.empty() ? 0
                                        : process_.id_of(Range{ranges_[node.parent], short_text(node.name),
                                                               short_text(node.domain), node.start_end}));
    }
    for (const PathTree::Node& node : origins_.stacks.nodes()) {
      CallFrame frame = python_frame(trace_.texts[node.name].substr(0, limits::kKernelNameBytes));
      if (!stacks_.empty()) frame.parent = stacks_[node.parent];
      stacks_.push_back(frame.file.empty() ? frame.parent : process_.id_of(frame));
    }
  }

  std::string short_text(TextId text) const {
    return std::string(trace_.texts[text].substr(0, limits::kRangeNameBytes));
  }

  void add_host_intervals() {
    using Kind = events::HostInterval::Kind;
    std::vector<events::HostInterval> intervals;
    for (const RangeEntry& entry : origins_.entries)
      intervals.push_back({Kind::range, clock_ns(entry.start_ns), clock_ns(entry.end_ns),
                           ranges_[entry.range], entry.thread});
    for (const ApiCall& call : trace_.calls) {
      if (call.kind == ApiCall::Kind::wait)
        intervals.push_back({Kind::wait, clock_ns(call.start_ns), clock_ns(call.end_ns), 0, call.thread});
    }
    std::stable_sort(intervals.begin(), intervals.end(),
                     [](const auto& left, const auto& right) { return left.start_ns < right.start_ns; });
    for (const events::HostInterval& interval : intervals) process_.add(interval);
  }

  bool is_node(const GpuWork& work, const Origin& origin) const {
    if (work.kind == Span::Kind::kernel && trace_.kernels[work.kernel].whole_graph) return false;
    return work.graph_node || (origin.call && origin.call->kind == ApiCall::Kind::graph_launch);
  }

  // Traces seldom name a graph, so launches with the same nodes are taken to be of the same one.
  void identify_graphs() {
    auto origin = origins_.of_work.begin();
    for (const GpuWork& work : trace_.work) {
      if (!is_node(work, *origin++)) continue;
      const auto number = static_cast<std::uint32_t>(graph_launches_.size() + 1);
      const std::uint64_t node = work.kind == Span::Kind::kernel ? (work.kernel + 1) * 0x9E3779B97F4A7C15 : 0;
      graph_launches_.try_emplace(work.correlation, GraphLaunch{number}).first->second.nodes +=
          node ^ (node >> 29U);
    }
  }

  Id graph_of(const GraphLaunch& launch, std::uint32_t device) {
    Id& id = graphs_[launch.nodes];
    if (id == 0) {
      const std::string name = fmt::format("graph {}", graphs_.size());
      id = process_.id_of(
          events::Work{{.name = name, .demangled = name, .kind = Kernel::Kind::graph, .device = device}});
    }
    return id;
  }

  Kernel described_kernel(const KernelShape& shape) {
    const std::string_view name = trace_.texts[shape.name];
    auto [known, added] = named_.try_emplace(shape.name);
    if (added) {
      known->second.demangled =
          name.empty() ? "(unnamed)" : demangled_name(name.substr(0, limits::kKernelNameBytes));
      known->second.name = function_name(known->second.demangled);
      if (is_communication_kernel(known->second.demangled)) known->second.kind = Kernel::Kind::communication;
    }
    Kernel kernel = known->second;
    kernel.mangled =
        (name.starts_with("_Z") ? name : trace_.texts[shape.mangled]).substr(0, limits::kKernelNameBytes);
    if (shape.whole_graph) kernel.kind = Kernel::Kind::graph;
    kernel.device = shape.device;
    kernel.grid = shape.grid;
    kernel.block = shape.block;
    kernel.dynamic_shared_bytes = shape.dynamic_shared_bytes;
    kernel.static_shared_bytes = shape.static_shared_bytes;
    kernel.registers_per_thread = shape.registers_per_thread;
    kernel.local_bytes_per_thread = shape.local_bytes_per_thread;
    kernel.shared_config_bytes = shape.shared_config_bytes;
    return kernel;
  }

  Id work_of(const GpuWork& work) {
    if (work.kind != Span::Kind::kernel)
      return process_.id_of(events::Work{{.device = work.device}, work.kind});
    Id& id = kernels_[work.kernel];
    if (id == 0) id = process_.id_of(events::Work{described_kernel(trace_.kernels[work.kernel])});
    return id;
  }

  Id context_of(const GpuWork& work, const Origin& origin) {
    const OperatorCall* op = origin.op;
    if (!op) return stacks_[origin.stack];
    const bool continues = work.kind == Span::Kind::kernel && !have_launched_.insert(op).second;
    // Lists of like shapes may differ in type, which only their kernels tell.
    const bool has_list = work.kind == Span::Kind::kernel && trace_.texts[op->shapes].starts_with("[[");
    const TextId kernel = has_list ? trace_.kernels[work.kernel].name : 0;
    Id& id = contexts_[{origin.stack, op->name, op->shapes, op->types, op->strides, op->values, kernel,
                        origin.backward, continues}];
    if (id != 0) return id;
    CallFrame frame{.parent = stacks_[origin.stack],
                    .kind = CallFrame::Kind::torch_operator,
                    .name = short_text(op->name),
                    .backward = origin.backward,
                    .continues_call = continues};
    add_inputs(trace_, *op, trace_.texts[kernel], frame);
    return id = process_.id_of(frame);
  }

  void add_operation(const GpuWork& work, const Origin& origin) {
    events::Site site{
        .work = work_of(work), .range = ranges_[origin.range], .context = context_of(work, origin)};
    events::Operation operation{.start_ns = clock_ns(work.start_ns),
                                .duration_ns = static_cast<std::uint64_t>(work.end_ns - work.start_ns),
                                .stream = work.stream,
                                .ranges_opened = origin.ranges_opened,
                                .after_sync = origin.after_sync};
    if (is_node(work, origin)) {
      GraphLaunch& launch = graph_launches_.at(work.correlation);
      site.graph = graph_of(launch, work.device);
      operation.graph_launch = launch.number;
      if (!std::exchange(launch.counted, true))
        process_.add_count(
            process_.id_of(events::Site{.work = site.graph, .range = site.range, .context = site.context}),
            1);
    }
    operation.site = process_.id_of(site);
    process_.add(operation);
  }

  const Trace& trace_;
  const Origins& origins_;
  ProcessBuilder& process_;
  std::int64_t offset_ns_ = 0;
  std::vector<Id> ranges_;
  std::vector<Id> stacks_;
  std::vector<Id> kernels_ = std::vector<Id>(trace_.kernels.size());
  std::unordered_map<TextId, Kernel> named_;
  std::map<std::array<std::uint32_t, 9>, Id> contexts_;
  std::unordered_set<const OperatorCall*> have_launched_;
  std::unordered_map<std::uint64_t, GraphLaunch> graph_launches_;  // By correlation.
  std::map<std::uint64_t, Id> graphs_;
};

}  // namespace

void add_trace(Trace& trace, std::string_view file_name, ProfileBuilder& builder) {
  const Origins origins = origins_of(trace);
  EventWriter(trace, origins, builder.add_process(Source::imported)).write();
  for (const Note& note : trace.notes) {
    Note named{note.id, fmt::format("{}: {}", file_name, note.text)};
    trace.process.complete ? builder.add_note(std::move(named)) : builder.add_loss(std::move(named));
  }
}

}  // namespace lightgap::traces
