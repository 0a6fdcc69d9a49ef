# yaml-language-server: $schema=../config/config.schema.json

data_dir: data # relative to this file
memory:
  limit: 32MiB
queues:
  - name: payments
    storage: disk
    deduplication_mode: keep_first
    wal: { mode: fsync }
