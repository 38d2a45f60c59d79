-- The kernels that take longer under one value of a label than under another, over the last 30 days.
-- The label and its values come from a one-row table: compared(label String, before String, after String).
--
-- Launches are compared with others of the same shape on the same model of GPU, so a change in traffic or
-- in hardware is no regression. A kernel that is new adds all of its time.
SELECT
    one.1 AS kernel,
    source,
    multiIf(one.2 = 0, 'new', one.3 = 0, 'gone', one.9 = 0, 'other shapes', 'compared') AS status,
    round(multiIf(one.2 = 0, one.3, one.9 = 0, NULL, one.8 - one.9) / 1e9, 3) AS added_s,
    round(100 * (one.8 / nullIf(one.9, 0) - 1), 1) AS slower_pct,
    -- Recoverable time as a share of all kernel time under that value: this kernel's, then all kernels'.
    round(100 * if(one.6 = 0, NULL, one.4) / all_before, 2) AS recoverable_before_pct,
    round(100 * if(one.7 = 0, NULL, one.5) / all_after, 2) AS recoverable_after_pct,
    round(100 * if(all_judged_before = 0, NULL, all_waste_before) / all_before, 2) AS fleet_before_pct,
    round(100 * if(all_judged_after = 0, NULL, all_waste_after) / all_after, 2) AS fleet_after_pct
FROM
(
    SELECT
        source,
        sum(time_before) AS all_before,
        sum(time_after) AS all_after,
        sum(waste_before) AS all_waste_before,
        sum(waste_after) AS all_waste_after,
        sum(judged_before) AS all_judged_before,
        sum(judged_after) AS all_judged_after,
        groupArray((kernel, time_before, time_after, waste_before, waste_after, judged_before, judged_after,
                    matched, expected)) AS kernels
    FROM
    (
        SELECT
            kernel,
            source,
            sum(ns_before) AS time_before,
            sum(ns_after) AS time_after,
            sum(recoverable_before) AS waste_before,
            sum(recoverable_after) AS waste_after,
            sum(verdicts_before) AS judged_before,
            sum(verdicts_after) AS judged_after,
            sumIf(ns_after, launches_before > 0) AS matched,
            sumIf(launches_after * (ns_before / launches_before), launches_before > 0) AS expected
        FROM
        (
            WITH
                (SELECT (label, before, after) FROM compared) AS choice,
                indexOf(labels.key, choice.1) AS place,
                labels.value[place] = choice.2 AS is_before,
                labels.value[place] = choice.3 AS is_after
            SELECT
                kernel,
                source,
                sumIf(launches, is_before) AS launches_before,
                sumIf(launches, is_after) AS launches_after,
                sumIf(ifNull(total_ns, 0), is_before) AS ns_before,
                sumIf(ifNull(total_ns, 0), is_after) AS ns_after,
                sumIf(ifNull(recoverable_ns, 0), is_before) AS recoverable_before,
                sumIf(ifNull(recoverable_ns, 0), is_after) AS recoverable_after,
                countIf(is_before AND verdict != '') AS verdicts_before,
                countIf(is_after AND verdict != '') AS verdicts_after
            FROM lightgap_kernels FINAL
            WHERE started >= now() - INTERVAL 30 DAY AND total_ns IS NOT NULL AND place > 0 AND (is_before OR is_after)
            GROUP BY kernel, source, kernel_id, gpu_name
        )
        GROUP BY kernel, source
    )
    GROUP BY source
)
ARRAY JOIN kernels AS one
WHERE all_before > 0 AND all_after > 0
ORDER BY ifNull(added_s, 0) DESC, ifNull(slower_pct, 0) DESC, kernel
LIMIT 50
