@0xd6b1c9a47e3f5a81;
# What agents, collectors and capture files hold. Fields are only ever added.
#
# stream       One recording of one process: a whole run, an attach window or a profile() block.
# kernel       One loaded function with one launch shape on one device. Two kernels may share a name
#              and shape (two modules, or one loaded twice); reports merge those that ran alike.
# range        A path of open NVTX ranges, stored as a tree. Id 0 is "no range".
# call frame   A path of Python frames and PyTorch operators, stored as a tree. Id 0 is "unknown".
# site         A kernel launched under one range, from one call frame. Counts and times belong to sites.
# burst        A run of launches that looks like a benchmark loop. Some turn out to be autotuning.
#
# Ids start at 1 and are local to a stream. A definition comes before its first use and may be sent
# again, with more filled in; the last one holds. Counts and costs are running totals, so the last one
# holds there too. Times are nanoseconds on CUPTI's clock, which on Linux counts from the Unix epoch.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("lightgap::wire");

struct Message {
  union {
    unknown @0 :Void;
    chunk @1 :Chunk;
    request @2 :Request;
    reply @3 :Reply;
  }
}

struct Pair {
  key @0 :Text;
  value @1 :Text;
}

struct Chunk {
  # Read the fields in order: later ones refer to earlier ones.

  stream @0 :UInt64;  # Random, and the same in every chunk of a stream.
  sequence @1 :UInt64;  # From 0. A repeat is a duplicate and a gap is a loss.
  process @2 :Process;
  devices @3 :List(Device);
  kernels @4 :List(Kernel);
  ranges @5 :List(Range);
  sites @6 :List(Site);
  counts @7 :List(Count);
  packedCounts @16 :Data;  # More of them, from version 2. See timing_columns.hpp.
  timings @8 :Timings;
  metricSets @9 :List(MetricSet);
  measurements @10 :List(Measurement);
  tunings @11 :List(Tuning);
  notes @12 :List(Note);
  totals @13 :Totals;
  last @14 :Bool;  # The stream ended cleanly. Without it, a stream is incomplete.
  callFrames @15 :List(CallFrame);  # Read these before the sites.
  samples @17 :List(Samples);
  rangeTimes @18 :List(RangeTime);
  longEntries @19 :LongEntries;  # Read these before the timings.
}

struct Process {
  pid @0 :UInt32;
  host @1 :Text;
  command @2 :Text;
  rank @3 :Int32 = -1;
  worldSize @4 :UInt32;
  job @5 :Text;
  startedNs @6 :UInt64;  # When the stream began, since the Unix epoch.
  agentVersion @7 :Text;
  cuptiVersion @8 :UInt32;
  cuptiPath @9 :Text;
  driverVersion @10 :UInt32;
  options @11 :List(Pair);  # As given, by flag name. Labels are the `label` entries.
}

struct Device {
  id @0 :UInt32;  # CUDA's ordinal in this process, from 0.
  name @1 :Text;
  uuid @2 :Text;  # As nvidia-smi prints it.
  chip @3 :Text;
  pciBusId @4 :Text;
  attributes @5 :List(Attribute);

  struct Attribute {
    name @0 :Text;  # CU_DEVICE_ATTRIBUTE_<NAME> in lower case, or total_memory.
    value @1 :Float64;
  }
}

struct Kernel {
  id @0 :UInt32;
  symbol @1 :Text;  # Mangled.
  device @2 :UInt32;
  grid @3 :List(UInt32);
  block @4 :List(UInt32);
  dynamicSharedBytes @5 :UInt32;
  kind @6 :Kind;
  resources @7 :Resources;  # Absent until a launch has been traced.
  function @8 :UInt64;  # The same for all shapes of one loaded function. 0 for a graph's node.

  enum Kind {
    kernel @0;
    communication @1;  # Timed and never measured.
    graph @2;  # A graph launch as a whole. Its nodes are kernels of their own; it has no timings.
    copy @3;  # Copies and memsets only have timings.
    memset @4;
  }

  struct Resources {
    registersPerThread @0 :UInt32;
    staticSharedBytes @1 :UInt32;
    localBytesPerThread @2 :UInt32;
    sharedConfigBytes @3 :UInt32;  # The SM's shared memory carve-out during the launch.
  }
}

struct Range {
  id @0 :UInt32;
  parent @1 :UInt32;
  name @2 :Text;
  domain @3 :Text;  # Empty for the default domain.
  startEnd @4 :Bool;  # Start/end ranges come first in a path, then push/pop ranges.
}

struct CallFrame {
  # A backward kernel's path is its forward operator's stack, the backward node, then what that called.
  id @0 :UInt32;
  parent @1 :UInt32;
  kind @2 :Kind;
  name @3 :Text;
  file @4 :Text;
  line @5 :UInt32;
  inputs @6 :List(Input);  # Of an innermost operator, unless it had too many different ones.
  continuesCall @7 :Bool;  # For the kernels of an operator's call after its first.
  compiledFrom @8 :UInt32;
  # For a line that Inductor wrote, the innermost frame that torch.compile traced for it. That may be defined
  # later, and a frame may be sent again to add this.

  enum Kind {
    python @0;
    operation @1;
    backwardNode @2;
  }
}

struct Input {
  union {
    other @0 :Void;
    integer @1 :Int64;  # A boolean, a small integer, or any of an operator with seven inputs or more.
    integers @2 :List(Int64);
    tensor @3 :Tensor;
    tensors :group {
      length @4 :UInt32;
      items @5 :List(Tensor);  # More than eight stand as one flat tensor of all their elements.
    }
  }
}

struct Tensor {
  type @0 :UInt16;  # c10::ScalarType.
  sizes @1 :List(Int64);
  strides @2 :List(Int64);
}

struct RangeTime {
  # Of the entries that have ended, whether or not they launched anything.
  range @0 :UInt32;
  entries @1 :UInt64;
  wallNs @2 :UInt64;
}

struct LongEntries {
  # Entries of ranges that held the host long enough to explain a gap on the GPU, by column.
  baseNs @0 :UInt64;
  ranges @1 :List(UInt32);
  endsUs @2 :List(Int32);  # Each since the one before, and the first since baseNs.
  durationsUs @3 :List(UInt32);
}

struct Site {
  id @0 :UInt32;
  kernel @1 :UInt32;
  range @2 :UInt32;
  burst @3 :UInt32;  # 0 outside any burst.
  graph @4 :UInt32;  # For a graph's node, the id of the Kernel that stands for that graph.
  afterStop @5 :Bool;  # Its unselected launches came after cudaProfilerStop, in a run that did not ask to wait.
  callFrame @6 :UInt32;
}

struct Count {
  site @0 :UInt32;
  launches @1 :UInt64;
  unselected @2 :UInt64;  # Launches that a filter or a skip count left out of scope.
}

struct Timings {
  # One row for each traced operation. timing_columns.hpp encodes and decodes the columns.
  rows @0 :UInt32;
  baseNs @1 :UInt64;
  sites @2 :Data;
  streams @3 :Data;
  gaps @4 :Data;  # Version 1 has these two,
  durations @5 :Data;
  flags @6 :Data;
  times @7 :Data;  # and version 2 has these.
  tickBits @8 :UInt8;
}

struct MetricSet {
  id @0 :UInt32;
  names @1 :List(Text);
}

struct Measurement {
  site @0 :UInt32;
  metricSet @1 :UInt32;
  values @2 :List(Float64);  # One for each name of the set. NaN where CUPTI had no value.
  method @3 :Method;
  passes @4 :UInt32;
  atNs @5 :UInt64;
  pauseNs @6 :UInt64;  # How long measuring held the launching thread.
  firstLaunch @7 :Bool;  # The kernel's first launch, which may include lazy loading and cold caches.
  graphNode @8 :Bool;  # A per-node range of a graph launch.

  enum Method {
    replay @0;
    live @1;
  }
}

struct Samples {
  # Readings of one whole device's counters, in mode sample. They may be seconds ahead of the timings of their
  # time, or behind them. sample_columns.hpp encodes and decodes the columns, which have one row for each.
  device @0 :UInt32;
  metrics @1 :List(Text);  # As the chip names them. Each is a percentage of peak.
  gapsNs @2 :List(UInt64);  # From the previous row's end to this one's start, modulo 2^64. The first is from 0.
  durationsNs @3 :List(UInt32);
  clocksMhz @4 :List(UInt16);
  values @5 :List(UInt16);  # One column after another, in tenths of a percent. 65535 where CUPTI had no value.
  lost @6 :UInt64;  # Samples that overflowed a buffer, or had garbage for timestamps.
  otherWork @7 :Timings;  # What ran out of scope. In place of a site, each has a hash of its name and shape.
}

struct Tuning {
  # Every launch at this burst's sites was a tuner's. So was one launch at each lead-in site: a
  # candidate's first run, which comes before the pattern shows.
  burst @0 :UInt32;
  tuner @1 :Text;
  leadInSites @2 :List(UInt32);
  withdrawn @3 :Bool;  # An earlier Tuning of this burst was mistaken: the benchmark was the user's.
}

struct Note {
  id @0 :Text;
  text @1 :Text;
}

struct Totals {
  mode @0 :Text;  # replay, live, sample or trace: what is in effect now. Notes say why.
  wallNs @1 :UInt64;  # Since the stream began.
  pauseNs @2 :UInt64;
  longestPauseNs @3 :UInt64;
  gateOpened @4 :Bool;  # The start/stop gate was open at some time.
  launchesBeforeGate @5 :Bool;  # Something was launched while the gate was closed.
  droppedByCupti @6 :UInt64;  # Timing records.
  droppedByQueue @7 :UInt64;
  withoutTimestamps @8 :UInt64;
  launchesPastLimits @9 :UInt64;  # Counted here alone, because the kernel or site table was full.
  peakDeviceBytes @10 :UInt64;  # 0 when unknown.
  unjoined @11 :UInt64;  # Records of graph nodes whose launch could not be told. They are in no count.
  gateReopened @12 :Bool;  # The start/stop gate opened again after it had closed.
}

struct Request {
  # From a client to an agent's control socket. Closing the connection detaches too.
  union {
    unknown @0 :Void;
    status @1 :Void;  # Answered by Reply.status.
    attach @2 :Attach;  # Answered by Reply.refused, or Reply.attached, chunks and Reply.detached.
    detach @3 :Void;
  }

  struct Attach {
    options @0 :List(Pair);
    scheduled @1 :Bool;  # A daemon's window, which ends early when a person attaches.
    durationMs @2 :UInt64;  # The agent ends the window by then, whatever becomes of the client. 0 for no limit.
  }
}

struct Reply {
  union {
    unknown @0 :Void;
    status @1 :Status;
    refused @2 :Note;
    attached @3 :Void;
    detached @4 :Void;
  }

  struct Status {
    process @0 :Process;
    devices @1 :List(Device);  # Those on which the process has an active primary context, else all.
    state @2 :Text;  # dormant, attached, scheduled or recording.
  }
}
