#include "tests/unit/scripted_agent.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "schema/frame.hpp"
#include "schema/timing_columns.hpp"

namespace lightgap::testing {
namespace {

// Calls fill(entry, item, id) for each item, with ids from 1.
template <typename List, typename Items, typename Fill>
void fill_list(List list, const Items& items, Fill fill) {
  unsigned index = 0;
  for (const auto& item : items) {
    auto entry = list[index++];
    fill(entry, item, index);
  }
}

}  // namespace

struct ScriptedAgent::Encoder {
  const ScriptedAgent& agent;
  wire::Chunk::Builder chunk;

  void identity() {
    auto process = chunk.initProcess();
    process.setPid(agent.pid_);
    process.setHost(agent.host);
    fill_list(process.initOptions(agent.options.size()), agent.options,
              [](auto out, const auto& option, unsigned) {
                out.setKey(option.first);
                out.setValue(option.second);
              });
    auto device = chunk.initDevices(1)[0];
    device.setName(agent.device_name);
    device.setUuid(agent.device_uuid);
    auto totals = chunk.initTotals();
    totals.setMode("replay");
    totals.setGateOpened(agent.gate_opened);
    totals.setLaunchesBeforeGate(agent.launches_before_gate);
    totals.setDroppedByCupti(agent.dropped_by_cupti);
    totals.setLaunchesPastLimits(agent.launches_past_limits);
  }

  void definitions() {
    fill_list(chunk.initKernels(agent.kernels_.size()), agent.kernels_,
              [](auto out, const KernelFacts& kernel, unsigned id) {
                out.setId(kernel.id != 0 ? kernel.id : id);
                out.setSymbol(kernel.symbol);
                out.setKind(static_cast<wire::Kernel::Kind>(kernel.kind));
                out.setGrid({kernel.grid, 1U, 1U});
                out.setBlock({256U, 1U, 1U});
              });
    fill_list(chunk.initRanges(agent.ranges_.size()), agent.ranges_,
              [](auto out, const Range& range, unsigned id) {
                out.setId(id);
                out.setParent(range.parent);
                out.setName(range.name);
                out.setStartEnd(range.start_end);
              });
    fill_list(chunk.initSites(agent.sites_.size()), agent.sites_,
              [](auto out, const SiteFacts& site, unsigned id) {
                out.setId(id);
                out.setKernel(site.kernel);
                out.setRange(site.range);
                out.setBurst(site.burst);
                out.setGraph(site.graph);
              });
  }

  void measurements() {
    fill_list(chunk.initMetricSets(agent.readings_.size()), agent.readings_,
              [](auto out, const Reading& reading, unsigned id) {
                out.setId(id);
                auto names = out.initNames(reading.metrics.size());
                unsigned index = 0;
                for (const auto& [name, value] : reading.metrics) names.set(index++, name);
              });
    fill_list(chunk.initMeasurements(agent.readings_.size()), agent.readings_,
              [](auto out, const Reading& reading, unsigned id) {
                out.setSite(reading.site);
                out.setMetricSet(id);
                out.setPasses(1);
                out.setAtNs(reading.at_ns);
                out.setPauseNs(reading.pause_ns);
                auto values = out.initValues(reading.metrics.size());
                unsigned index = 0;
                for (const auto& [name, value] : reading.metrics) values.set(index++, value);
              });
  }

  void events() {
    fill_list(chunk.initCounts(agent.sites_.size()), agent.sites_,
              [](auto out, const SiteFacts& site, unsigned id) {
                out.setSite(id);
                out.setLaunches(site.launches);
                out.setUnselected(site.unselected);
              });
    if (!agent.rows_.empty()) encode_timings(agent.rows_, chunk.initTimings());
    fill_list(chunk.initTunings(agent.tunings_.size()), agent.tunings_,
              [](auto out, const auto& tuning, unsigned) {
                out.setBurst(tuning.first);
                out.setLeadInSites(kj::arrayPtr(tuning.second.data(), tuning.second.size()));
              });
    fill_list(chunk.initNotes(agent.notes_.size()), agent.notes_, [](auto out, const Note& note, unsigned) {
      out.setId(note.id);
      out.setText(note.text);
    });
  }
};

std::uint32_t ScriptedAgent::kernel(const KernelFacts& facts) {
  kernels_.push_back(facts);
  return facts.id != 0 ? facts.id : kernels_.size();
}

std::uint32_t ScriptedAgent::range(const std::string& name, std::uint32_t parent, bool start_end) {
  ranges_.push_back({parent, name, "", start_end});
  return ranges_.size();
}

std::uint32_t ScriptedAgent::site(const SiteFacts& facts) {
  sites_.push_back(facts);
  return sites_.size();
}

void ScriptedAgent::launch(std::uint32_t site, std::uint64_t start_ns, std::uint64_t duration_ns,
                           bool measured) {
  count(site, 1);
  time({.start_ns = start_ns, .duration_ns = duration_ns, .site = site, .measured = measured});
}

void ScriptedAgent::measure(std::uint32_t site, const Metrics& metrics, std::uint64_t at_ns,
                            std::uint64_t pause_ns) {
  readings_.push_back({site, metrics, at_ns, pause_ns});
}

std::string ScriptedAgent::encode(bool last) {
  std::string frame = encode_frame([&](wire::Message::Builder message) {
    Encoder encoder{*this, message.initChunk()};
    encoder.chunk.setStream(pid_);
    encoder.chunk.setSequence(sequence_++);
    encoder.chunk.setLast(last);
    encoder.identity();
    encoder.definitions();
    encoder.measurements();
    encoder.events();
  });
  rows_.clear();
  readings_.clear();
  tunings_.clear();
  notes_.clear();
  return frame;
}

std::string note_text(const Profile& profile, std::string_view id) {
  std::string text;
  for (const Note& note : profile.notes) {
    if (note.id != id) continue;
    if (!text.empty()) throw std::logic_error("several notes are " + note.id);
    text = note.text;
  }
  return text;
}

ScratchFolder::ScratchFolder() {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot create " + path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ScratchFolder::write(const std::string& name, std::string_view content) const {
  std::string file = path_ + '/' + name;
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

}  // namespace lightgap::testing
