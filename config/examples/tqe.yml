# yaml-language-server: $schema=../config.schema.json

# A Tarantool Queue Enterprise cluster, run as one process.
iproto: # steers only Tarantool, so it is ignored
  listen:
    - uri: 'unix/:./{{ instance_name }}.sock'

sharding:
  bucket_count: 1000

roles_cfg:
  roles.tqe-storage:
    queues:
      - name: shipments
        deduplication_mode: keep_first
      - name: telemetry
        storage: disk
  roles.tqe-router:
    features:
      metrics_enabled: false # for the router's methods only
  roles.tqe-orchestrator:
    partitions: 8

groups:
  front:
    roles: [roles.tqe-router, roles.tqe-orchestrator]
    sharding:
      roles: [router]
    replicasets:
      front-1:
        instances:
          front-1-a: {}
  back:
    roles: [roles.tqe-storage]
    sharding:
      roles: [storage] # with no routing map, each of these replica sets is a shard
    memtx:
      memory: 536870912 # the memory budget
    replicasets:
      back-1:
        instances:
          back-1-a: {}
          back-1-b: {}
      back-2:
        instances:
          back-2-a: {}
