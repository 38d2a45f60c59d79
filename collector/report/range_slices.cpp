#include "collector/report/range_slices.hpp"

#include <algorithm>

namespace lightgap::reporting {
namespace {

// Outermost first.
std::vector<std::size_t> path_to(std::size_t range, const Profile& profile) {
  std::vector<std::size_t> path;
  for (; range != 0; range = profile.ranges[range].parent) path.push_back(range);
  std::reverse(path.begin(), path.end());
  return path;
}

}  // namespace

std::vector<RangeSlice> range_slices(const Profile& profile, const std::vector<const Span*>& spans) {
  std::vector<RangeSlice> slices;
  std::vector<std::size_t> open;  // Indices into `slices`, outermost first.
  std::uint64_t latest_end_ns = 0;
  for (const Span* span : spans) {
    // A copy or memset that names no range may have been issued inside one, so it closes none.
    if (span->kind != Span::Kind::kernel && span->range == 0) continue;
    const std::vector<std::size_t> path = path_to(span->range, profile);
    const std::size_t already_open = path.size() - std::min<std::size_t>(path.size(), span->ranges_opened);
    std::size_t kept = 0;
    while (kept < std::min(open.size(), already_open) && slices[open[kept]].range == path[kept]) ++kept;
    open.resize(kept);

    // Operations can overlap, but slices must not.
    const std::uint64_t start_ns = std::max(span->start_ns, latest_end_ns);
    latest_end_ns = std::max(start_ns, span->start_ns + span->duration_ns);
    while (open.size() < path.size()) {
      slices.push_back({path[open.size()], start_ns});
      open.push_back(slices.size() - 1);
    }
    for (const std::size_t slice : open) slices[slice].end_ns = latest_end_ns;
  }
  return slices;
}

}  // namespace lightgap::reporting
