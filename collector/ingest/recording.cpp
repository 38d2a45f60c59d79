#include "collector/ingest/recording.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <utility>

#include "schema/error.hpp"
#include "schema/frame.hpp"

namespace lightgap {

Recording::Recording(const std::string& path, bool overwrite, const LoadOptions& options)
    : builder_(options) {
  // std::random_device would make the wheel need glibc 2.36, which Ubuntu 22.04 lacks.
  if (getentropy(&stream_, sizeof stream_) != 0) throw Error("getrandom failed. Allow that system call.");
  if (!path.empty()) file_.emplace(path, overwrite);
}

void Recording::begin() { add_own_chunk(nullptr, false); }

void Recording::add_frame(std::string_view frame) {
  try {
    if (file_) file_->append(frame);
  } catch (const Error& error) {
    file_.reset();
    file_failure_ = {"capture-not-saved",
                     fmt::format("The capture stops early: {}. This report still covers everything. "
                                 "Make room, or choose another place with -o.",
                                 error.what())};
  }
  try {
    builder_.add_frame(frame);
  } catch (const Error& error) {
    add_damage(error.what());
  }
}

void Recording::add_note(const Note& note) { add_own_chunk(&note, false); }

void Recording::add_damage(std::string_view cause) {
  if (std::exchange(damaged_, true)) return;
  builder_.add_loss({"capture-damaged", fmt::format("Some of an agent's data was left out: {}.", cause)});
}

Profile Recording::finish() {
  add_own_chunk(nullptr, true);
  Profile profile = builder_.build();
  if (file_failure_) profile.notes.push_back(*file_failure_);
  return profile;
}

void Recording::add_own_chunk(const Note* note, bool last) {
  add_frame(encode_frame([&](wire::Message::Builder message) {
    auto chunk = message.initChunk();
    chunk.setStream(stream_);
    chunk.setSequence(sequence_++);
    chunk.setLast(last);
    if (note == nullptr) return;
    auto out = chunk.initNotes(1)[0];
    out.setId(note->id);
    out.setText(note->text);
  }));
}

}  // namespace lightgap
