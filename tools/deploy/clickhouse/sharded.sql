-- For a cluster that is named lightgap under remote_servers. On each of its servers, run table.sql and
-- then this, once, before any collector starts.
RENAME TABLE lightgap_kernels TO lightgap_kernels_shard;

-- FINAL works within a shard, so the key must send every copy of a window to the same one.
CREATE TABLE lightgap_kernels AS lightgap_kernels_shard
ENGINE = Distributed(lightgap, currentDatabase(), lightgap_kernels_shard, window_id)
