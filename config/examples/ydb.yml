# yaml-language-server: $schema=../config.schema.json

# Spilling alone, in YDB's layout. With no queues, no data directory is made.
table_service_config:
  spilling_service_config:
    local_file_config:
      enable: true
      root: '' # the temporary directory
      max_total_size: 10737418240
      io_thread_pool:
        workers_count: 4
        queue_size: 500

log_config: # steers only YDB, so it is ignored
  default_level: 5
