/** The sections that hold passwords. No error shows a value from them. */
import { z } from 'zod';
import { choice, flag, name, path, section, text, textThat, withForeign } from './fields.js';
import { TARANTOOL_ETCD, TARANTOOL_PRIVILEGE } from './foreign.js';

const privilege = withForeign(
  z.strictObject({
    permissions: z.array(
      choice('read', 'write', 'execute', 'create', 'alter', 'drop', 'usage', 'session'),
    ),
    /** Queue `q` is the space `queue_q`. */
    spaces: z.array(text).optional(),
    /** Grants the permissions on every queue. Default: false. */
    universe: flag.optional(),
  }),
  TARANTOOL_PRIVILEGE,
);

const grants = { roles: z.array(name), privileges: z.array(privilege) };

export const credentials = section({
  users: z.record(name, section({ password: text, ...grants })),
  roles: z.record(name, section(grants)),
});

export const etcd = withForeign(
  z.strictObject({
    endpoints: z.array(textThat('an address', (value) => /^\S+$/.test(value))).min(1),
    prefix: textThat('a key prefix that starts with "/"', (value) => value.startsWith('/')),
    username: text.optional(),
    password: text.optional(),
    ssl: section({
      ca_file: path,
      ca_path: path,
      ssl_cert: path,
      ssl_key: path,
      verify_host: flag,
      verify_peer: flag,
    }).optional(),
  }),
  TARANTOOL_ETCD,
);

export const variable = z.strictObject({
  from: choice('env', 'file'),
  /** With `from: env`, the environment variable's name. */
  env: name.optional(),
  /** With `from: file`, its path. */
  file: path.optional(),
  /** Strips white space and newlines from the end. Default: false. */
  rstrip: flag.optional(),
});
