/** The sections that hold passwords. No error shows a value from them. */
import { z } from 'zod';
import { choice, flag, name, path, section, sectionWith, text, textThat } from './fields.js';
import { TARANTOOL_ETCD, TARANTOOL_PRIVILEGE } from './foreign.js';

const privilege = sectionWith(
  {
    permissions: z.array(
      choice('read', 'write', 'execute', 'create', 'alter', 'drop', 'usage', 'session'),
    ),
  },
  {
    /** Queue `q` is the space `queue_q`. */
    spaces: z.array(text),
    /** Grants the permissions on every queue. Default: false. */
    universe: flag,
  },
  TARANTOOL_PRIVILEGE,
);

const grants = { roles: z.array(name), privileges: z.array(privilege) };

export const credentials = section({
  users: z.record(name, section({ password: text, ...grants })),
  roles: z.record(name, section(grants)),
});

export const etcd = sectionWith(
  {
    endpoints: z.array(textThat('an address', (value) => /^\S+$/.test(value))).min(1),
    prefix: textThat('a key prefix that starts with "/"', (value) => value.startsWith('/')),
  },
  {
    username: text,
    password: text,
    ssl: section({
      ca_file: path,
      ca_path: path,
      ssl_cert: path,
      ssl_key: path,
      verify_host: flag,
      verify_peer: flag,
    }),
  },
  TARANTOOL_ETCD,
);

export const variable = sectionWith(
  { from: choice('env', 'file') },
  {
    /** With `from: env`, the environment variable's name. */
    env: name,
    /** With `from: file`, its path. */
    file: path,
    /** Strips white space and newlines from the end. Default: false. */
    rstrip: flag,
  },
);
