-- The kernels with the most recoverable time over the last day.
-- Seconds are those inside windows. The percentages hold for the time between windows too.
SELECT
    one.1 AS kernel,
    one.2 AS source,
    round(one.4 / 1e9, 3) AS recoverable_s,
    round(100 * one.4 / fleet_ns, 2) AS recoverable_pct,  -- Of the fleet's kernel time.
    round(100 * one.3 / fleet_ns, 2) AS time_pct,
    round(one.5 / nullIf(one.7, 0), 1) AS compute_pct,
    round(one.6 / nullIf(one.7, 0), 1) AS memory_pct,
    one.8 AS launches,
    one.9 AS windows,
    one.10 AS gpus
FROM
(
    SELECT
        sum(time) AS fleet_ns,
        groupArray((kernel, source, time, recoverable, compute, memory, judged, calls, windows, gpus)) AS kernels
    FROM
    (
        SELECT
            kernel,
            source,
            sum(ifNull(total_ns, 0)) AS time,
            sum(ifNull(recoverable_ns, 0)) AS recoverable,
            sumIf(ifNull(compute_pct * total_ns, 0), verdict != '') AS compute,
            sumIf(ifNull(memory_pct * total_ns, 0), verdict != '') AS memory,
            sumIf(ifNull(total_ns, 0), verdict != '') AS judged,
            sum(launches) AS calls,
            uniqExact(window_id) AS windows,
            uniqExact(gpu_uuid) AS gpus
        FROM lightgap_kernels FINAL
        WHERE started >= now() - INTERVAL 1 DAY
        GROUP BY kernel, source
    )
    GROUP BY source
)
ARRAY JOIN kernels AS one
WHERE one.7 > 0
ORDER BY one.4 DESC, kernel
LIMIT 50
