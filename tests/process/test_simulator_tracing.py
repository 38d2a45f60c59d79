"""The simulated Callback and Activity APIs."""

import signal

import pytest
from conftest import unsanitized
from scenarios import ALL_REDUCE, KERNELS, ask, cupti_calls, kernel, run_client, simulator_file

WATCH_LAUNCHES = """
        seen = []
        def watch(which, call):
            result = call.result[0] if call.site == 1 else None
            seen.append([call.function.decode(), call.symbol, call.correlation, result])
        context = start_context()
        subscriber = subscribe(watch, DRIVER_API, 307)
"""


def test_a_launch_calls_back_on_entry_and_exit_and_its_record_correlates():
    seen, (record,) = ask(
        WATCH_LAUNCHES
        + """
        trace = Trace()
        launch("k")
        ok(cuda.cuCtxSynchronize())
        seen = [[name, ctypes.string_at(symbol).decode(), *rest] for name, symbol, *rest in seen]
        answer([seen, trace.flush()])
        """,
        {"k": kernel(1234, registers=99)},
    )

    assert seen == [["cuLaunchKernel", "k", record["correlation"], result] for result in (None, 0)]
    assert (record["name"], record["end"] - record["start"], record["registers"]) == ("k", 1234, 99)


def test_only_the_chosen_call_fails_and_the_exit_callback_sees_it():
    results = ask(
        WATCH_LAUNCHES
        + """
        for _ in range(3):
            cuda.cuLaunchKernel(function_named("gemm"), 1, 1, 1, 1, 1, 1, 0, None, None, None)
        answer([result for *_, result in seen[1::2]])
        """,
        fail={"cuLaunchKernel": {"code": 719, "call": 2}},
    )

    assert results == [0, 719, 0]


@pytest.mark.parametrize(("quirks", "count"), [({}, 2), ({"no_callbacks_during_capture": True}, 0)])
def test_callbacks_during_capture(quirks, count):
    assert ask(WATCH_LAUNCHES + "        capture('gemm'); answer(len(seen))", quirks=quirks) == count


@unsanitized
def test_the_symbol_name_can_point_nowhere():
    source = WATCH_LAUNCHES + "        launch('gemm'); ctypes.string_at(seen[0][1])"
    run_client(simulator_file(), source)
    run_client(simulator_file(quirks={"invalid_symbol_name": True}), source, status=-signal.SIGSEGV)


@pytest.mark.parametrize("nested", [False, True])
def test_calls_from_inside_a_callback(nested):
    names = ask(
        """
        names = []
        def watch(which, call):
            names.append(call.function.decode())
            if call.function == b"cuCtxSynchronize":
                out(cuda.cuCtxGetCurrent)
        start_context()
        subscribe(watch, DRIVER_API)
        cuda.cuCtxSynchronize()
        answer(names)
        """,
        quirks={"nested_callbacks": nested},
    )

    assert names.count("cuCtxGetCurrent") == (4 if nested else 0)


def test_there_is_one_subscriber_and_the_second_learns_its_name():
    source = """
        def attempt():
            rival, handle = ctypes.create_string_buffer(64), c_void_p()
            names = (c_size_t * 4)(32, ctypes.cast(b"first", c_void_p).value, ctypes.addressof(rival), 64)
            return [cupti.cuptiSubscribe_v2(byref(handle), None, None, names), rival.value.decode()]
        answer([attempt(), attempt(), cupti.cuptiFinalize(), attempt()])
    """

    assert ask(source) == [[0, ""], [39, "CUPTI for first"], 0, [0, ""]]
    assert cupti_calls() == ["cuptiSubscribe_v2"] * 2 + ["cuptiFinalize", "cuptiSubscribe_v2"]
    assert ask(source, quirks={"rival_subscriber": "Nsight Systems"})[0] == [39, "Nsight Systems"]


@pytest.mark.parametrize(("lazy", "order"), [(False, [1, 6, "launch", 2, 7]), (True, [1, "launch", 6, 2, 7])])
def test_contexts_and_modules_are_announced(lazy, order):
    source = """
        seen = []
        subscribe(lambda which, data: seen.append(which), RESOURCE, 1, 2, 6, 7)
        start_context()
        function = function_named("gemm")
        seen.append("launch")
        ok(cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, None, None))
        ok(cuda.cuDevicePrimaryCtxRelease_v2(0))
        answer(seen)
    """
    assert ask(source, quirks={"lazy_loading": lazy}) == order


def test_graph_records_lead_back_to_the_captured_nodes():
    created, original_of, records = ask(
        """
        created, original_of = [], {}
        def watch(which, data):
            node = data.details.contents
            if which == 13:
                created.append(node_id(node.node))
            else:
                original_of[node_id(node.node)] = node_id(node.original_node)
        start_context()
        subscribe(watch, RESOURCE, 13, 20)
        trace = Trace()
        ok(cuda.cuGraphLaunch(instantiate(out(cuda.cuGraphClone, capture("gemm", "softmax"))), None))
        answer([created, original_of, trace.flush()])
        """
    )

    assert [record["name"] for record in records] == ["gemm", "softmax"]
    assert [original_of[str(original_of[str(record["node"])])] for record in records] == created[:2]
    assert len({(record["correlation"], record["graph"]) for record in records}) == 1


def test_full_buffers_come_from_another_thread_and_the_rest_on_a_flush():
    before_flush, on_main_thread, after_flush = ask(
        """
        import queue, threading
        threads = queue.Queue()
        start_context()
        trace = Trace(buffer_bytes=2 * 216, on_buffer=lambda: threads.put(threading.current_thread()))
        for _ in range(3):
            launch("gemm")
        thread = threads.get()
        answer([len(trace.records), thread is threading.main_thread(), len(trace.flush())])
        """
    )

    assert (before_flush, on_main_thread, after_flush) == (2, False, 3)


def test_an_unfinished_record_leaves_only_by_force_and_without_times():
    patient, forced = ask(
        f"""
        start_context()
        trace = Trace()
        launch("gemm")
        launch("{ALL_REDUCE}")
        answer([trace.flush(), trace.flush(FORCED)])
        """,
        {**KERNELS, ALL_REDUCE: kernel(completes_after="gather")},
    )

    assert patient == []
    assert [record["end"] - record["start"] for record in forced] == [400_000, 0]


def test_records_can_be_dropped_blank_late_and_out_of_order():
    patient, forced, dropped = ask(
        """
        start_context()
        trace, dropped = Trace(), c_size_t()
        for _ in range(4):
            launch("k")
        ok(cupti.cuptiActivityGetNumDroppedRecords(None, 0, byref(dropped)))
        answer([trace.flush(), trace.flush(FORCED), dropped.value])
        """,
        {"k": kernel([10, 20, 30, 40])},
        quirks={
            "drop_every": 4,
            "zero_timestamps_every": 2,
            "unordered_records": True,
            "late_records_ms": 600_000,
        },
    )

    assert (patient, dropped) == ([], 1)
    assert [record["end"] - record["start"] for record in forced] == [30, 0, 10]


@pytest.mark.parametrize(("version", "size"), [(24, 208), (130001, 216), (130200, 224)])
def test_the_kernel_record_grows_with_the_version(version, size):
    source = """
        start_context()
        trace = Trace()
        launch("gemm"), launch("softmax")
        answer([out(cupti.cuptiGetVersion, kind=c_uint32).value, trace.flush()[1]["name"], trace.valid_sizes])
    """
    assert ask(source, quirks={"cupti_version": version}) == [version, "softmax", [2 * size]]


def test_correlation_ids_can_need_driver_activity():
    source = """
        start_context()
        trace = Trace()
        launch("gemm")
        ok(cupti.cuptiActivityEnableDriverApi(307, 1))
        launch("gemm")
        answer([record.get("correlation", "driver record") for record in trace.flush()])
    """
    quirks = {"correlation_needs_driver_activity": True, "first_correlation_id": 500}
    assert ask(source, quirks=quirks) == [0, 500, "driver record"]


def test_memory_operations_are_recorded():
    kinds = ask(
        """
        start_context(0)
        trace = Trace(MEMCPY, MEMCPY2, MEMSET, MEMORY)
        near = out(cuda.cuMemAlloc_v2, 64)
        start_context(1)
        far = out(cuda.cuMemAlloc_v2, 64)
        ok(cuda.cuMemsetD8_v2(far, 1, 64))
        ok(cuda.cuMemcpyHtoD_v2(far, bytes(64), 64))
        ok(cuda.cuMemcpy(near, far, 64))
        answer([record["kind"] for record in trace.flush()])
        """,
        devices=2,
    )

    assert kinds == [49, 49, 2, 1, 22]


def test_jitter_spreads_durations_within_its_bounds():
    source = "start_context(); trace = Trace(); [launch('gemm') for _ in range(50)]; answer(trace.flush())"
    durations = {record["end"] - record["start"] for record in ask(source, jitter=0.1)}

    assert len(durations) > 40
    assert min(durations) >= 360_000
    assert max(durations) <= 440_000


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (
            "subscribe(lambda *_: trace.flush(), RESOURCE, 6); launch('gemm')",
            "inside a resource or buffer callback",
        ),
        (
            "trace._on_buffer = trace.flush; launch('gemm'); trace.flush()",
            "inside a resource or buffer callback",
        ),
        ("import os; os.wait() and os.abort() if os.fork() else trace.flush()", "in a forked child"),
    ],
)
def test_a_forbidden_flush_aborts(source, complaint):
    result = run_client(
        simulator_file(), "start_context(); trace = Trace(); " + source, status=-signal.SIGABRT
    )

    assert f"lightgap simulator: cuptiActivityFlushAll is called {complaint}" in result.stderr
