#include <algorithm>
#include <tuple>

#include "collector/capture/assemble.hpp"
#include "collector/capture/load.hpp"
#include "collector/capture/notes.hpp"
#include "collector/capture/stream_reader.hpp"
#include "schema/frame.hpp"

namespace lightgap {
namespace {

// An order that does not depend on which file or connection came first.
bool comes_before(const Stream* left, const Stream* right) {
  const auto key = [](const Stream* stream) {
    const auto& process = stream->process;
    return std::tuple(process ? process->rank : std::nullopt, process ? process->started_ns : 0, stream->id);
  };
  return key(left) < key(right);
}

bool is_simulated(const Device& device) { return device.name.ends_with(" (simulated)"); }

// A process that launched nothing names no device.
bool used_the_simulator(const Stream* stream) {
  return stream->cupti_path.find("/lightgap/simulator/libcupti.") != std::string::npos;
}

}  // namespace

struct ProfileBuilder::State {
  LoadOptions options;
  std::vector<Timing> rows;
  Progress progress;
  std::map<std::uint64_t, StreamReader> readers;
  std::vector<Note> losses;
};

ProfileBuilder::ProfileBuilder(const LoadOptions& options) : state_(std::make_unique<State>()) {
  state_->options = options;
}

ProfileBuilder::~ProfileBuilder() = default;

void ProfileBuilder::add_frame(std::string_view frame) {
  decode_frame(frame, [&state = *state_](wire::Message::Reader message) {
    if (!message.isChunk()) return;
    const auto chunk = message.getChunk();
    state.readers.try_emplace(chunk.getStream(), state.options, state.rows, state.progress)
        .first->second.add(chunk);
  });
}

void ProfileBuilder::add_loss(Note note) {
  if (std::find(state_->losses.begin(), state_->losses.end(), note) == state_->losses.end()) {
    state_->losses.push_back(std::move(note));
  }
}

Progress ProfileBuilder::progress() const { return state_->progress; }

Profile ProfileBuilder::build() const {
  Streams streams;
  for (const auto& [id, reader] : state_->readers) streams.push_back(&reader.stream());
  std::sort(streams.begin(), streams.end(), comes_before);

  ProfileMerger merger;
  assemble(streams, merger);
  Profile& profile = merger.profile();
  if (std::any_of(profile.devices.begin(), profile.devices.end(), is_simulated) ||
      std::any_of(streams.begin(), streams.end(), used_the_simulator))
    profile.source = Source::simulated;
  profile.complete =
      state_->losses.empty() &&
      std::all_of(streams.begin(), streams.end(), [](const Stream* stream) { return stream->complete(); });

  for (const Stream* stream : streams) {
    for (const Note& note : stream->notes) merger.add_note(note);
  }
  // Where the data was cut off before any launch, its absence says nothing about the program.
  const bool explained = !profile.complete && profile.processes.empty();
  if (profile.kernels.empty() && profile.skipped.empty() && !explained)
    merger.add_note(why_nothing_was_captured(streams));
  for (const Note& note : state_->losses) merger.add_note(note);
  for (const Note& note : loss_notes(streams)) merger.add_note(note);
  return std::move(profile);
}

}  // namespace lightgap
