# yaml-language-server: $schema=../config.schema.json

# Spillway's own keys. docs/configuration.md has the default of each.
data_dir: data # relative to this file

wal:
  mode: write # survives a crash of the process; fsync also survives power loss

memory:
  limit: 128MiB
  spilling_percent: 75

features:
  metrics_enabled: true
  validation_enabled: true

queues:
  - emails # a bare name takes every default

  - name: payments
    deduplication_mode: extended # a main and a standby publisher may both send everything
    wal: { mode: fsync }
    poll_min_batch: 1 # deliver at once

  - name: prices
    deduplication_mode: keep_latest # only the newest message of each key stays
    latency: 5ms
    poll_max_batch: 1000
    poll_batch_timeout: 50ms

  - name: audit
    storage: disk
    disabled_filters_by: [sharding_key]
    max_message_size: 1MiB
    retention:
      max_age: 30d
      max_bytes: 10GiB
      overflow: drop_oldest

# Fixed once data exists. Each item of `buckets` is a bucket or [from, to].
sharding:
  bucket_count: 1000
  routing:
    north:
      buckets: [[1, 499], 1000]
    south:
      buckets: [[500, 999]]

spilling:
  root: spill
  max_total_size: 5GiB
  io_thread_pool:
    workers_count: 4
