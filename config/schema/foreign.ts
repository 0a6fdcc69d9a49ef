/** Patterns of the keys that steer only Tarantool or YDB. They are accepted, listed and ignored. */

function words(text: string): string[] {
  return text.trim().split(/\s+/);
}

export const ANY_KEY = ['.*'];

export const TARANTOOL_SECTIONS = words(`
  alerts app audit_log compat conditional connpool console database failover feedback fiber
  flightrec include iproto isolated labels log lua metrics process quiver replication security
  session snapshot sql stateboard threads vinyl wasm`);
export const TARANTOOL_REPLICASET = words('leader bootstrap_leader');
export const TARANTOOL_WAL = words(`
  cleanup_delay dir dir_rescan_delay ext max_size queue_max_size retention_period`);
export const TARANTOOL_MEMTX = words(`
  allocator max_tuple_size min_tuple_size slab_alloc_factor slab_alloc_granularity small_allocator
  sort_threads use_sort_data`);
export const TARANTOOL_SHARDING = words(`
  connection_outdate_delay discovery_mode failover_ping_timeout lock rebalancer_.+ sched_.+
  shard_index sync_timeout weight zone`);
export const TARANTOOL_PRIVILEGE = words('functions lua_call lua_eval sequences sql');
export const TARANTOOL_CONFIG = words('checks reload');
export const TARANTOOL_ETCD = words('http watchers');

export const YDB_SECTIONS = words(`
  .+_config allowed_labels client_certificate_authorization default_disk_type erasure
  fail_domain_type feature_flags host_configs hosts metadata static_erasure
  storage_config_generation system_tablets yaml_config_enabled`);

/** Keys that exist only to hold YAML anchors, as in Compose files. */
export const EXTENSIONS = ['x-.*'];
