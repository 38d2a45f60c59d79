#pragma once

// Timings travel as columns of LEB128 integers, which zstd then compresses well:
//
//   sites, streams  as they are
//   gaps            zigzag of (start - the previous row's end); the first row starts from baseNs
//   durations       as they are
//   flags           bit 0: measured; bits 1 to 6: ranges_opened

#include <span>
#include <vector>

#include "schema/timing.hpp"
#include "schema/wire.capnp.h"

namespace lightgap {

// Rows in start order encode smallest, but any order is kept.
void encode_timings(std::span<const Timing> rows, wire::Timings::Builder out);

// Replaces the contents of `rows`. Throws Error if the columns do not hold the stated rows.
void decode_timings(wire::Timings::Reader in, std::vector<Timing>& rows);

}  // namespace lightgap
