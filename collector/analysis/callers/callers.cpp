#include "collector/analysis/callers/callers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "collector/analysis/callers/frames.hpp"
#include "collector/analysis/callers/inductor.hpp"
#include "collector/analysis/callers/line_findings.hpp"
#include "collector/analysis/callers/stacks.hpp"
#include "collector/analysis/evidence.hpp"
#include "collector/analysis/floors/floor.hpp"
#include "collector/analysis/floors/utilisation.hpp"
#include "collector/analysis/ranges.hpp"
#include "collector/analysis/statistics.hpp"

namespace lightgap::analysis {
namespace {

// What a row has gathered, until all its kernels are known.
struct Gathered {
  struct Share {
    double ns = 0;
    std::uint64_t launches = 0;
  };

  void add(std::size_t kernel, const Attribution& part, const FigureSum& figures) {
    sum.merge(figures);
    by_kernel[kernel].ns += part.total_ns.value_or(0);
    by_kernel[kernel].launches += part.launches;
  }

  void finish(LaunchedWork& row, std::optional<double> all_ns) const {
    static_cast<Figures&>(row) = sum.figures(all_ns);
    for (const auto& [kernel, share] : by_kernel) row.kernels.push_back(kernel);
    std::stable_sort(row.kernels.begin(), row.kernels.end(), [&](std::size_t left, std::size_t right) {
      return by_kernel.at(left).ns > by_kernel.at(right).ns;
    });
  }

  FigureSum sum;
  std::map<std::size_t, Share> by_kernel;
};

bool takes_longer(const LaunchedWork& left, const LaunchedWork& right) {
  return std::pair(left.total_ns, left.launches) > std::pair(right.total_ns, right.launches);
}

// In this order.
void keep_operators(CallersReport& report, const std::vector<std::size_t>& kept) {
  std::vector<OperatorReport> rows = std::exchange(report.operators, {});
  std::vector<std::optional<std::size_t>> positions(rows.size());
  for (const std::size_t index : kept) {
    positions[index] = report.operators.size();
    report.operators.push_back(std::move(rows[index]));
  }
  for (std::vector<Attribution>& parts : report.of_kernel) {
    for (Attribution& part : parts) {
      if (part.operation) part.operation = positions[*part.operation];
    }
  }
}

void set_inputs(OperatorReport& row, const CallFrame& frame) {
  std::size_t up_to_last_tensor = 0;
  for (std::size_t position = 0; position < frame.shapes.size(); ++position) {
    const std::string_view given =
        position < frame.types.size() ? std::string_view(frame.types[position]) : "";
    const ElementType* type = element_type(given);
    const auto list = frame.lists.find(position);
    for (const Shape& shape :
         list != frame.lists.end() ? list->second : std::vector<Shape>{frame.shapes[position]}) {
      row.shapes.push_back(shape);
      row.types.emplace_back(type != nullptr ? type->name : shape.empty() ? "" : given);
      if (type != nullptr || !shape.empty()) up_to_last_tensor = row.shapes.size();
    }
  }
  row.shapes.resize(up_to_last_tensor);
  row.types.resize(up_to_last_tensor);
}

class Attributor {
 public:
  Attributor(const Profile& profile, const std::vector<FrameOrigin>& origins)
      : profile_(profile), origins_(origins), sources_(profile) {}

  void add_kernel(std::size_t index, const KernelReport& row) {
    const Kernel& kernel = profile_.kernels[index];
    std::vector<Attribution>& parts = report_.of_kernel.emplace_back();
    if (kernel.kind == Kernel::Kind::graph) return;
    std::map<std::size_t, FigureSum> by_frame;
    for (const Usage& usage : kernel.usage) by_frame[usage.context].add_launches(usage.launches);
    for (const Portion& portion : row.portions) by_frame[kernel.usage[portion.usage].context].add(portion);
    for (const auto& [frame, figures] : by_frame) {
      if (figures.launches() == 0) continue;
      Attribution& part = parts.emplace_back(Attribution{.frame = frame,
                                                         .caller = caller_at(origins_[frame].caller),
                                                         .backward = origins_[frame].backward,
                                                         .launches = figures.launches(),
                                                         .total_ns = figures.figures(std::nullopt).total_ns});
      part.operation = operator_for(kernel, part);
      auto& [line, gathered] = lines_[part.caller];
      gathered.add(index, part, figures);
      if (part.backward) line.backward_ns += part.total_ns.value_or(0);
      if (!part.operation) continue;
      OperatorReport& operation = report_.operators[*part.operation];
      gathered_[*part.operation].add(index, part, figures);
      if (!profile_.frames[frame].continues_call || !operation.fused.empty())
        operation.calls += part.launches;
    }
  }

  CallersReport finish(std::optional<double> all_ns) && {
    for (std::size_t index = 0; index < report_.operators.size(); ++index) finish_operator(index, all_ns);
    std::vector<std::size_t> order(report_.operators.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](std::size_t left, std::size_t right) {
      return takes_longer(report_.operators[left], report_.operators[right]);
    });
    keep_operators(report_, order);
    add_lines(all_ns);
    return std::move(report_);
  }

 private:
  using OperatorKey = std::tuple<std::string, std::vector<Shape>, std::vector<std::string>, bool,
                                 std::optional<std::size_t>, std::string, double, double>;

  std::optional<std::size_t> caller_at(std::size_t index) {
    if (index == 0) return std::nullopt;
    const CallFrame& frame = profile_.frames[index];
    const auto [known, is_new] = callers_.try_emplace({frame.file, frame.line}, report_.callers.size());
    if (is_new)
      report_.callers.push_back({frame.file, frame.line, frame.name, sources_.line(frame.file, frame.line)});
    return known->second;
  }

  std::optional<std::size_t> operator_for(const Kernel& kernel, const Attribution& part) {
    const CallFrame& frame = profile_.frames[part.frame];
    const FrameOrigin& origin = origins_[part.frame];
    OperatorReport row{.fused = fused_operators(kernel.name, profile_.frames[origin.generated], sources_),
                       .backward = origin.backward,
                       .device = kernel.device,
                       .frame = part.frame};
    row.caller = part.caller;
    std::optional<Cost> cost;
    if (!row.fused.empty()) {
      row.name = fmt::format("{}", fmt::join(row.fused, " + "));
      row.frame = 0;
    } else if (frame.kind == CallFrame::Kind::torch_operator) {
      row.name = frame.name;
      set_inputs(row, frame);
      if (kernel.kind == Kernel::Kind::kernel) cost = cost_of(frame);
    } else {
      return std::nullopt;
    }
    const OperatorKey key(row.name, row.shapes, row.types, row.backward, row.caller,
                          profile_.devices[row.device].name, cost ? cost->flops : -1,
                          cost ? cost->bytes : -1);
    const auto [known, is_new] = operators_.try_emplace(key, report_.operators.size());
    if (is_new) {
      report_.operators.push_back(std::move(row));
      gathered_.emplace_back();
      costs_.push_back(std::move(cost));
    }
    return known->second;
  }

  void finish_operator(std::size_t index, std::optional<double> all_ns) {
    OperatorReport& row = report_.operators[index];
    gathered_[index].finish(row, all_ns);
    // A filter may have left out each call's first kernel.
    if (row.calls == 0) row.calls = gathered_[index].by_kernel.at(row.kernels.front()).launches;
    if (!costs_[index]) return;
    row.floor = floor_of(*costs_[index], row, profile_);
    if (row.floor->beaten) row.above_floor_ns = 0;
    if (row.floor->time_over_floor)
      row.above_floor_ns = *row.steady_ns() - *row.steady_ns() / *row.floor->time_over_floor;
  }

  // One stands for the launches with no line.
  void add_lines(std::optional<double> all_ns) {
    if (report_.callers.empty()) return;
    for (const OperatorReport& row : report_.operators) {
      LineReport& line = lines_[row.caller].first;
      if (std::count(line.operators.begin(), line.operators.end(), row.name) == 0)
        line.operators.push_back(row.name);
      add_to(line.above_floor_ns, row.above_floor_ns);
    }
    for (auto& [caller, line] : lines_) {
      line.first.caller = caller;
      line.second.finish(line.first, all_ns);
      report_.lines.push_back(std::move(line.first));
    }
    std::stable_sort(report_.lines.begin(), report_.lines.end(), takes_longer);
  }

  const Profile& profile_;
  const std::vector<FrameOrigin>& origins_;
  SourceFiles sources_;
  CallersReport report_;
  std::map<std::pair<std::string, std::uint32_t>, std::size_t> callers_;
  std::map<OperatorKey, std::size_t> operators_;
  std::map<std::optional<std::size_t>, std::pair<LineReport, Gathered>> lines_;  // By caller.
  // By operator.
  std::vector<Gathered> gathered_;
  std::vector<std::optional<Cost>> costs_;
};

std::vector<Note> floor_notes(const Profile& profile, const CallersReport& report) {
  std::map<std::string, std::string> notes;
  for (const OperatorReport& row : report.operators) {
    if (!row.floor) continue;
    const std::string& device = profile.devices[row.device].name;
    if (!row.floor->floor_ns) {
      notes.try_emplace(
          "no-peaks",
          fmt::format(
              "Some operators have operations and bytes but no floor, because the peaks of {} are not known.",
              device.empty() ? "their GPU" : device));
    } else if (row.floor->beaten && row.floor->fits_l2 && !row.floor->compute_bound) {
      notes.try_emplace(
          "floor-beaten-in-l2",
          "Some operators beat their floor, which assumes DRAM: their data fits in the L2 cache.");
    } else if (row.floor->beaten) {
      notes.try_emplace(
          "floor-beaten",
          fmt::format("{} ran faster than its floor. Part of its data was in L2 or was one tensor given "
                      "twice, it took a shortcut, or a filter hid some of its kernels.",
                      row.name));
    }
  }
  std::vector<Note> listed;
  for (const auto& [id, text] : notes) listed.push_back({id, text});
  return listed;
}

}  // namespace

CallersReport callers_of(const Profile& profile, std::span<const KernelReport> kernel_rows,
                         std::optional<double> total_ns) {
  const bool has_inductors =
      std::any_of(profile.kernels.begin(), profile.kernels.end(),
                  [](const Kernel& kernel) { return kernel.name.starts_with("triton_"); });
  if (profile.frames.size() == 1 && !has_inductors) return {};
  const std::vector<FrameOrigin> origins = origins_of(profile.frames);
  Attributor attributor(profile, origins);
  for (std::size_t index = 0; index < profile.kernels.size(); ++index)
    attributor.add_kernel(index, kernel_rows[index]);
  CallersReport report = std::move(attributor).finish(total_ns);
  report.utilisation = flops_utilisation(profile, report, total_ns);
  add_line_findings(profile, report);
  report.notes = floor_notes(profile, report);
  report.stacks = time_by_stack(profile, origins, report);
  return report;
}

void add_note_on_missing_callers(Report& report) {
  const bool lacks_lines = report.group_by == GroupBy::line && report.callers->lines.empty();
  const bool lacks_operators = report.group_by == GroupBy::operation && report.callers->operators.empty();
  if (!lacks_lines && !lacks_operators) return;
  report.notes.push_back(
      {"no-callers",
       fmt::format(
           "No launch has a {}. {}", lacks_lines ? "Python line" : "PyTorch operator",
           report.profile->source == Source::imported
               ? "Record a trace with torch.profiler's with_stack and record_shapes, or use lightgap run."
               : "Only a program that uses one has them, and an attach needs --callers on.")});
}

void keep_callers_of(CallersReport& report, const std::vector<bool>& kernels) {
  const auto has_one = [&](const LaunchedWork& row) {
    return std::any_of(row.kernels.begin(), row.kernels.end(),
                       [&](std::size_t kernel) { return kernels[kernel]; });
  };
  std::erase_if(report.lines, [&](const LineReport& line) { return !has_one(line); });
  std::vector<std::size_t> kept;
  for (std::size_t index = 0; index < report.operators.size(); ++index) {
    if (has_one(report.operators[index])) kept.push_back(index);
  }
  keep_operators(report, kept);
}

}  // namespace lightgap::analysis
