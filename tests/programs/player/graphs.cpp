#include <utility>

#include "tests/programs/player/stage.hpp"

namespace player {
namespace {

Step capture(Statement& statement) {
  const std::string mode_name = statement.choice("mode", {"global", "local", "relaxed"});
  const std::map<std::string, CUstreamCaptureMode> modes{{"global", CU_STREAM_CAPTURE_MODE_GLOBAL},
                                                         {"local", CU_STREAM_CAPTURE_MODE_THREAD_LOCAL},
                                                         {"relaxed", CU_STREAM_CAPTURE_MODE_RELAXED}};
  return [name = statement.word(1), stream_name = statement.option("stream", "capture"),
          mode = modes.at(mode_name), body = statement.block()](Actor& actor) {
    CUstream stream = stream_of(actor, stream_name);
    CHECK(cuStreamBeginCapture(stream, mode));
    const std::string outer = std::exchange(actor.default_stream, stream_name);
    body(actor);
    actor.default_stream = outer;
    CUgraph graph = nullptr;
    CHECK(cuStreamEndCapture(stream, &graph));
    named<CUgraph>().set(name, graph);
  };
}

void instantiate_as(const std::string& name, CUgraph graph) {
  CUgraphExec exec = nullptr;
  CHECK(cuGraphInstantiate(&exec, graph, 0));
  named<CUgraphExec>().set(name, exec);
}

Step instantiate(Statement& statement) {
  return [name = statement.word(1), from = statement.option("from")](Actor&) {
    instantiate_as(name, named<CUgraph>().find(from));
  };
}

Step capture_and_instantiate(Statement& statement) {
  return [name = statement.word(1), record = capture(statement)](Actor& actor) {
    record(actor);
    CUgraph graph = named<CUgraph>().take(name);
    instantiate_as(name, graph);
    CHECK(cuGraphDestroy(graph));
  };
}

Step clone(Statement& statement) {
  return [name = statement.word(1), from = statement.option("from")](Actor&) {
    CUgraph graph = nullptr;
    CHECK(cuGraphClone(&graph, named<CUgraph>().find(from)));
    named<CUgraph>().set(name, graph);
  };
}

Step update(Statement& statement) {
  return [name = statement.word(1), from = statement.option("from")](Actor&) {
    CUgraphExecUpdateResultInfo outcome;
    CHECK(cuGraphExecUpdate(named<CUgraphExec>().find(name), named<CUgraph>().find(from), &outcome));
  };
}

Step destroy_graph(Statement& statement) {
  return [name = statement.word(1)](Actor&) { CHECK(cuGraphDestroy(named<CUgraph>().take(name))); };
}

Step destroy_exec(Statement& statement) {
  return [name = statement.word(1)](Actor&) { CHECK(cuGraphExecDestroy(named<CUgraphExec>().take(name))); };
}

Step launch(Statement& statement) {
  return [name = statement.word(1), stream_name = statement.option("stream"),
          count = statement.number("count", 1), per_thread = statement.number("ptsz", 0) != 0](Actor& actor) {
    CUstream stream = stream_of(actor, stream_name);
    CUgraphExec exec = named<CUgraphExec>().find(name);
    const auto launch_graph = entry_point(cuGraphLaunch, "cuGraphLaunch", per_thread);
    for (std::uint64_t done = 0; done < count; ++done) CHECK(launch_graph(exec, stream));
  };
}

}  // namespace

Commands graph_commands() {
  return {
      {"capture", capture},
      {"graph", capture_and_instantiate},
      {"clone", clone},
      {"instantiate", instantiate},
      {"update", update},
      {"destroy-graph", destroy_graph},
      {"destroy-exec", destroy_exec},
      {"launch-graph", launch},
  };
}

}  // namespace player
