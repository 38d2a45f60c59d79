#include "collector/capture/merger.hpp"

#include <iterator>

namespace lightgap {
namespace {

template <typename Item>
void append(std::vector<Item>& all, std::vector<Item>& more) {
  all.insert(all.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

void merge_into(Kernel& kernel, Kernel& other) {
  for (const auto resource : {&Kernel::registers_per_thread, &Kernel::static_shared_bytes,
                              &Kernel::local_bytes_per_thread, &Kernel::shared_config_bytes}) {
    if (!(kernel.*resource)) kernel.*resource = other.*resource;
  }
  kernel.launches += other.launches;
  kernel.graph_launches += other.graph_launches;
  kernel.idle_before_ns += other.idle_before_ns;
  kernel.durations.merge(other.durations);
  append(kernel.usage, other.usage);
  append(kernel.samples, other.samples);
}

}  // namespace

std::size_t ProfileMerger::add_device(const Device& device) {
  // Without a UUID, as in most exports, the name and the ordinal are all there is to go by.
  const std::string identity = device.uuid.empty()
                                   ? device.name + '/' + device.chip + '/' + std::to_string(device.ordinal)
                                   : device.uuid;
  const auto [entry, added] = devices_.try_emplace({device.host, identity}, profile_.devices.size());
  if (added) profile_.devices.push_back(device);
  profile_.devices[entry->second].attributes.insert(device.attributes.begin(), device.attributes.end());
  return entry->second;
}

std::size_t ProfileMerger::add_range(const Range& range) {
  const auto [entry, added] =
      ranges_.try_emplace({range.parent, range.name, range.domain, range.start_end}, profile_.ranges.size());
  if (added) profile_.ranges.push_back(range);
  return entry->second;
}

std::size_t ProfileMerger::add_kernel(Kernel kernel) {
  const std::string& name = kernel.mangled.empty() ? kernel.demangled : kernel.mangled;
  const auto [entry, added] = kernels_.try_emplace(
      {name, kernel.kind, kernel.device, kernel.grid, kernel.block, kernel.dynamic_shared_bytes},
      profile_.kernels.size());
  if (added) {
    profile_.kernels.push_back(std::move(kernel));
  } else {
    merge_into(profile_.kernels[entry->second], kernel);
  }
  return entry->second;
}

void ProfileMerger::add_skipped(const Skipped& skipped) {
  const auto [entry, added] = skipped_.try_emplace({skipped.name, skipped.reason}, profile_.skipped.size());
  if (added) profile_.skipped.push_back({skipped.name, skipped.reason});
  profile_.skipped[entry->second].launches += skipped.launches;
}

void ProfileMerger::add_note(const Note& note) {
  if (notes_.emplace(note.id, note.text).second) profile_.notes.push_back(note);
}

void ProfileMerger::add_profile(Profile other) {
  profile_.complete = profile_.complete && other.complete;
  for (const Note& note : other.notes) add_note(note);
  for (const Skipped& skipped : other.skipped) add_skipped(skipped);
  const std::size_t first_process = profile_.processes.size();
  append(profile_.processes, other.processes);

  std::vector<std::size_t> devices;
  for (const Device& device : other.devices) devices.push_back(add_device(device));
  std::vector<std::size_t> ranges = {0};
  for (std::size_t index = 1; index < other.ranges.size(); ++index) {
    other.ranges[index].parent = ranges.at(other.ranges[index].parent);
    ranges.push_back(add_range(other.ranges[index]));
  }
  std::vector<std::size_t> kernels;
  for (Kernel& kernel : other.kernels) {
    kernel.device = devices.at(kernel.device);
    for (Sample& sample : kernel.samples) sample.range = ranges.at(sample.range);
    for (Usage& usage : kernel.usage) {
      usage.process += first_process;
      usage.range = ranges.at(usage.range);
    }
    kernels.push_back(add_kernel(std::move(kernel)));
  }
  for (Span& span : other.spans) {
    if (span.kind == Span::Kind::kernel) span.kernel = kernels.at(span.kernel);
    span.range = ranges.at(span.range);
    span.process += first_process;
    span.device = devices.at(span.device);
  }
  append(profile_.spans, other.spans);
}

}  // namespace lightgap
