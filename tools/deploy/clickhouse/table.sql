-- A row for each kernel, process and window. Read it with FINAL: a window that was sent twice is stored
-- twice until a merge, and FINAL keeps one copy, the one with the most launches.
CREATE TABLE IF NOT EXISTS lightgap_kernels
(
    -- The window. These repeat in each of its rows.
    started DateTime('UTC'),
    window_id UInt64,
    window_ns UInt64,
    pause_ns UInt64,
    lost_timings UInt64,
    complete UInt8,
    source String,
    hostname String,
    process_host String,
    pid UInt32,
    job String,
    rank Nullable(Int32),
    labels Nested(key String, value String),

    -- The kernel
    device UInt32,
    gpu_uuid String,
    gpu_name String,
    kernel_id UInt64,
    kernel String,
    name String,
    demangled String,
    kind String,  -- kernel, communication or graph. A graph's time is also in its kernels' rows.
    grid Array(UInt32),
    block Array(UInt32),
    dynamic_shared_bytes Nullable(UInt32),

    -- What was measured
    launches UInt64,
    measured UInt64,
    method String,
    counter_route String,
    duration_ns Nullable(Float64),
    duration_source String,
    total_ns Nullable(Float64),
    compute_pct Nullable(Float64),
    memory_pct Nullable(Float64),
    exact UInt8,
    verdict String,
    limiter String,
    recoverable_ns Nullable(Float64),
    achieved_occupancy_pct Nullable(Float64),
    signals Array(String),
    findings Array(String)
)
ENGINE = ReplacingMergeTree(launches)
PARTITION BY toYYYYMM(started)
ORDER BY (started, window_id, device, kernel_id)
