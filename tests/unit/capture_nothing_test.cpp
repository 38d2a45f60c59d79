#include <doctest/doctest.h>

#include "tests/unit/scripted_agent.hpp"

namespace lightgap::testing {
namespace {

// The one note for a program whose ten launches the options all left out.
Note reason_with(const OptionList& options) {
  ScriptedAgent agent;
  agent.options = options;
  const auto decode = agent.range("decode", agent.range("serving", 0, /*start_end=*/true));
  agent.site({.kernel = agent.kernel({"_ZN7cutlass4gemmEv"}), .range = decode, .unselected = 6});
  agent.site({.kernel = agent.kernel({"softmax"}), .unselected = 4});
  const Profile profile = load_capture(agent.last_frame());
  CHECK(profile.kernels.empty());
  REQUIRE(profile.notes.size() == 1);
  return profile.notes[0];
}

}  // namespace

TEST_CASE("nothing captured: the filter that is to blame is named, with the fix") {
  struct Case {
    OptionList options;
    const char* id;
    const char* words;
  };
  const Case cases[] = {
      {{{"kernel-name", "sofmax"}}, "filter-matched-nothing", "gemm, softmax. The nearest is softmax"},
      {{{"kernel-name", "regex:cutlass"}}, "filter-matched-nothing", "--kernel-name-base demangled"},
      {{{"nvtx-include", "decode"}}, "nvtx-missing-slash", "Write --nvtx-include decode/"},
      {{{"nvtx-include", "serving/"}}, "nvtx-extra-slash", "Write --nvtx-include serving"},
      {{{"nvtx-include", "decod/"}}, "nvtx-matched-nothing", "The nearest is decode/"},
      {{{"kernel-name", "gemm"}, {"launch-skip", "50"}}, "skipped-every-launch", "--launch-skip 50"},
      {{{"kernel-name", "softmax"}, {"nvtx-include", "decode/"}}, "filters-left-nothing", "all 10 launches"},
      {{{"from-a-newer-agent", "1"}, {"launch-skip", "50"}}, "skipped-every-launch", "of the 10"},
  };
  for (const Case& expected : cases) {
    const Note note = reason_with(expected.options);
    CHECK(note.id == expected.id);
    CHECK(note.text.c_str() == doctest::Contains(expected.words));
  }
}

TEST_CASE("nothing captured: the gate, or a program that launched nothing") {
  ScriptedAgent agent;
  const char* id = "no-launches";
  SUBCASE("no launch") {}
  SUBCASE("never opened") {
    agent.options = {{"profile-from-start", "off"}}, agent.gate_opened = false, id = "gate-never-opened";
  }
  SUBCASE("opened around nothing") { agent.launches_before_gate = true, id = "gate-empty"; }
  CHECK(load_capture(agent.last_frame()).notes.at(0).id == id);
}

TEST_CASE("nothing captured: an idle launcher beside a busy worker needs no explaining") {
  ScriptedAgent launcher(1), worker(2);
  worker.launch(worker.site_of("add"), 100, 10);
  CHECK(load_capture(launcher.last_frame() + worker.last_frame()).notes.empty());
}

}  // namespace lightgap::testing
