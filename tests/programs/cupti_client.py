"""A small ctypes client of the driver and CUPTI, with which the simulator's tests play a profiler.

The layouts and numbers are those of the CUDA 13.0 headers.
"""

import ctypes
import json
import struct
from ctypes import byref, c_char_p, c_double, c_int, c_size_t, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")
cupti = ctypes.CDLL("libcupti.so.13")

DRIVER_API, RESOURCE = 1, 3
MEMCPY, MEMSET, DRIVER, KERNEL, MEMCPY2, MEMORY = 1, 2, 4, 10, 22, 49
AUTO_RANGE, USER_RANGE = 1, 2
KERNEL_REPLAY, USER_REPLAY = 2, 3
FORCED = 1


def answer(value):
    print(json.dumps(value))


def ok(result):
    assert result == 0, f"the call returned {result}"


def out(function, *arguments, kind=c_void_p):
    """Calls a driver function whose first parameter is its result."""
    value = kind()
    ok(function(byref(value), *arguments))
    return value


def start_context(device=0):
    ok(cuda.cuInit(0))
    context = out(cuda.cuDevicePrimaryCtxRetain, device)
    ok(cuda.cuCtxSetCurrent(context))
    return context


def function_named(name):
    return out(cuda.cuModuleGetFunction, out(cuda.cuModuleLoadData, b"image"), name.encode())


def launch(name, stream=None, grid=8):
    ok(cuda.cuLaunchKernel(function_named(name), grid, 1, 1, 64, 1, 1, 0, stream, None, None))


def new_stream():
    return out(cuda.cuStreamCreate, 1)


def capture(*names):
    stream, graph = new_stream(), c_void_p()
    ok(cuda.cuStreamBeginCapture_v2(stream, 0))
    for name in names:
        launch(name, stream)
    ok(cuda.cuStreamEndCapture(stream, byref(graph)))
    return graph


def instantiate(graph):
    return out(cuda.cuGraphInstantiateWithFlags, graph, c_uint64(0))


def record_type(*fields):
    return type("Record", (ctypes.Structure,), {"_fields_": fields})


ApiCall = record_type(
    ("site", c_int),
    ("function", c_char_p),
    ("parameters", c_void_p),
    ("result", ctypes.POINTER(c_int)),
    ("symbol", c_void_p),
    ("context", c_void_p),
    ("context_id", c_uint32),
    ("shared", c_void_p),
    ("correlation", c_uint32),
)
GraphData = record_type(
    ("graph", c_void_p), ("original_graph", c_void_p), ("node", c_void_p), ("original_node", c_void_p)
)
Resource = record_type(("context", c_void_p), ("stream", c_void_p), ("details", ctypes.POINTER(GraphData)))
_kept_alive = []


def subscribe(callback, domain, *ids):
    """Calls callback(id, data) for those ids, or for the whole domain."""
    data_type = ApiCall if domain == DRIVER_API else Resource
    signature = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_uint32, ctypes.POINTER(data_type))
    _kept_alive.append(signature(lambda _user, _domain, which, data: callback(which, data.contents)))
    subscriber = out(cupti.cuptiSubscribe, _kept_alive[-1], None)
    for which in ids:
        ok(cupti.cuptiEnableCallback(1, subscriber, domain, which))
    if not ids:
        ok(cupti.cuptiEnableDomain(1, subscriber, domain))
    return subscriber


def node_id(node):
    value = c_uint64()
    ok(cupti.cuptiGetGraphNodeId(c_void_p(node), byref(value)))
    return value.value


def decode_record(address):
    raw = ctypes.string_at(address, 32)
    record = dict(zip(("kind", "bytes", "start", "end"), struct.unpack("I4xQQQ", raw), strict=True))
    if record["kind"] == KERNEL:
        record["registers"] = c_uint16.from_address(address + 6).value
        record["correlation"] = c_uint32.from_address(address + 92).value
        record["name"] = c_char_p.from_address(address + 104).value.decode()
        record["node"] = c_uint64.from_address(address + 144).value
        record["graph"] = c_uint32.from_address(address + 156).value
    return record


class Trace:
    def __init__(self, *kinds, buffer_bytes=1 << 16, on_buffer=lambda: None):
        self.records, self.valid_sizes, self._buffers = [], [], []
        self._buffer_bytes, self._on_buffer = buffer_bytes, on_buffer
        sizes = ctypes.POINTER(c_size_t)
        request = ctypes.CFUNCTYPE(None, sizes, sizes, sizes)(self._request)
        complete = ctypes.CFUNCTYPE(None, c_void_p, c_uint32, c_void_p, c_size_t, c_size_t)(self._complete)
        _kept_alive.extend([request, complete])
        ok(cupti.cuptiActivityRegisterCallbacks(request, complete))
        for kind in kinds or [KERNEL]:
            ok(cupti.cuptiActivityEnable(kind))

    def _request(self, address, size, _most_records):
        self._buffers.append(ctypes.create_string_buffer(self._buffer_bytes))
        address[0], size[0] = ctypes.addressof(self._buffers[-1]), self._buffer_bytes

    def _complete(self, _context, _stream, buffer, _size, valid_size):
        record = c_void_p()
        while cupti.cuptiActivityGetNextRecord(c_void_p(buffer), c_size_t(valid_size), byref(record)) == 0:
            self.records.append(decode_record(record.value))
        self.valid_sizes.append(valid_size)
        self._on_buffer()

    def flush(self, flags=0):
        ok(cupti.cuptiActivityFlushAll(flags))
        return list(self.records)


def call(name, *values, extra_size=0, expect=0):
    """Calls a CUPTI function with a parameter struct of these fields, and returns their new values."""
    fields = [(f"field{index}", type(value)) for index, value in enumerate([c_size_t(), c_void_p(), *values])]
    layout = record_type(*fields)
    last = getattr(layout, fields[-1][0])
    parameters = layout(last.offset + last.size + extra_size, None, *values)
    result = getattr(cupti, name)(byref(parameters))
    assert result == expect, f"{name} returned {result}"
    return [getattr(parameters, field) for field, _ in fields[2:]]


def pointer_to(array):
    return ctypes.cast(array, c_void_p)


def name_list(names):
    _kept_alive.append((c_char_p * len(names))(*[name.encode() for name in names]))
    return pointer_to(_kept_alive[-1]), c_size_t(len(names))


def enable_profiler(context, expect=0):
    call("cuptiProfilerInitialize")
    return c_void_p(call("cuptiRangeProfilerEnable", context, c_void_p(), expect=expect)[-1])


class Profiler:
    """Enabled and configured on a new context, but not started."""

    def __init__(self, metrics, mode=(AUTO_RANGE, KERNEL_REPLAY), ranges=4):
        self.metrics, self.ranges = metrics, ranges
        self.handle = enable_profiler(start_context())
        self.host = c_void_p(
            call("cuptiProfilerHostInitialize", c_int(), c_char_p(b"GH100"), c_void_p(), c_void_p())[-1]
        )
        call("cuptiProfilerHostConfigAddMetrics", self.host, *name_list(metrics))
        size = call("cuptiProfilerHostGetConfigImageSize", self.host, c_size_t())[-1]
        self.config = (c_uint8 * size)()
        call("cuptiProfilerHostGetConfigImage", self.host, c_size_t(size), pointer_to(self.config))
        size = self.call(
            "GetCounterDataSize", *name_list(metrics), c_size_t(ranges), c_uint32(ranges), c_size_t()
        )[-1]
        self.image = (c_uint8 * size)()
        self.call("CounterDataImageInitialize", c_size_t(size), pointer_to(self.image))
        self.configure(mode)

    def call(self, name, *values, **options):
        return call("cuptiRangeProfiler" + name, self.handle, *values, **options)

    def configure(self, mode=(AUTO_RANGE, KERNEL_REPLAY), **options):
        images = [
            part for image in (self.config, self.image) for part in (c_size_t(len(image)), pointer_to(image))
        ]
        levels = c_uint16(1), c_uint16(1), c_size_t(0), c_uint16(1)
        self.call("SetConfig", *images, *map(c_int, mode), c_size_t(self.ranges), *levels, **options)

    def start(self):
        self.call("Start")

    def push(self):
        self.call("PushRange", c_char_p(b"range"))

    def stop(self):
        """Returns whether all passes are in."""
        return bool(self.call("Stop", c_size_t(), c_size_t(), c_uint8())[-1])

    def decode(self):
        """Returns the number of dropped ranges."""
        return self.call("DecodeData", c_size_t())[-1]

    def values(self, metrics=None):
        """For each decoded range, the value of each metric."""
        metrics = metrics or self.metrics
        image = pointer_to(self.image), c_size_t(len(self.image))
        rows = []
        for index in range(call("cuptiRangeProfilerGetCounterDataInfo", *image, c_size_t())[-1]):
            row = (c_double * len(metrics))()
            call(
                "cuptiProfilerHostEvaluateToGpuValues",
                self.host,
                *image,
                c_size_t(index),
                *name_list(metrics),
                pointer_to(row),
            )
            rows.append(list(row))
        return rows

    def finish(self, metrics=None):
        self.stop()
        self.decode()
        return self.values(metrics)
