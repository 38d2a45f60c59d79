#pragma once

// Timings travel as columns. These are LEB128 integers, which repeat, and which zstd then compresses:
//
//   sites    zigzag of the difference from the previous row's
//   streams  as they are
//   flags    bit 0: measured; bits 1 to 6: ranges_opened
//
// `times` has each row's gap and then its duration, in the code of time_code.hpp. A gap is the start less
// the end of the stream's previous row, or less baseNs. With tickBits, each time is coded as whole ticks,
// and the rest follows in a Rice code of width 0.
//
// In version 1, sites are as they are, and in place of `times` there are two more LEB128 columns:
// `durations`, and `gaps`, the zigzag of each start less the previous row's end.

#include <functional>
#include <span>
#include <vector>

#include "schema/timing.hpp"
#include "schema/wire.capnp.h"

namespace lightgap {

// Rows in start order encode smallest, but any order is kept.
void encode_timings(std::span<const Timing> rows, wire::Timings::Builder out);

// Few enough to stay in the first cache, and to push nothing out of the second.
inline constexpr std::size_t kTimingsAtOnce = 128;
using TimingSink = std::function<void(std::span<const Timing>)>;

// Throws Error where the columns turn out not to hold the stated rows.
void decode_timings(wire::Timings::Reader in, const TimingSink& sink);
// Replaces the contents of `rows`.
void decode_timings(wire::Timings::Reader in, std::vector<Timing>& rows);

// As LEB128 integers: how many there are, then a column each of sites, launches and unselected launches,
// with each entry the zigzag of its difference from the one before.
void encode_counts(std::span<const SiteCount> counts, wire::Chunk::Builder out);

// Both the packed ones and the listed ones. Throws Error on damage.
std::vector<SiteCount> decode_counts(wire::Chunk::Reader in);

}  // namespace lightgap
