/** What the code of a failed connection or statement means for the caller. */
import { SpillwayError } from '../../../protocols/errors.js';
import { NO_TLS, READ_ONLY, TIMED_OUT } from './connection.js';

/** For a session that is not one connection's alone. */
export const POOLED = 'POOLED';
const DISK_FULL = '53100';
const CHECK_SERVERS = 'Check its primary and its synchronous standby';
/** The network, a connection, a rollback, too many sessions, a shutdown, or a standby. */
const PASSING = new RegExp(`^(E(?!RR_TLS|RR_SSL)[A-Z_]+|08...|40...|53300|57...|${READ_ONLY})$`);
/** Those of them that tell more than that there is no answer. */
const OUTAGES: Readonly<Record<string, readonly [state: string, advice: string]>> = {
  53300: ['has no free connection', "Raise max_connections, or the role's limit"],
  [READ_ONLY]: [
    'takes no writes',
    'Check that cluster.journal names the primary, and default_transaction_read_only',
  ],
  [TIMED_OUT]: ['does not answer', `${CHECK_SERVERS}, locks on its tables, and any pooler's size`],
};
/** What a wrong URL or role leads to. */
const MISTAKES: readonly (readonly [code: RegExp, problem: string])[] = [
  [/^28...$/, 'refuses the login. Check the user, the password and sslmode in cluster.journal'],
  [/^3D000$/, 'has no database of the name in cluster.journal. Create it'],
  [
    /^42501$/,
    'denies access. The user has to own the schema spillway and its tables, or have CREATE on a database without them',
  ],
  [
    // A prepared statement is there already, or is missing.
    new RegExp(`^(${POOLED}|42P05|26000)$`),
    'shares its sessions between connections. Connect directly, or put the pooler in session mode',
  ],
  [new RegExp(NO_TLS), 'has no TLS, which sslmode in cluster.journal asks for. Turn ssl on there'],
  [/CERT_HAS_EXPIRED/, 'has a certificate that has expired. Renew it'],
  [/CERT|TLS|SSL|SIGNATURE/, 'has a certificate that is not trusted. Check sslrootcert in the URL'],
];

/** Whether it may end by itself, and so is worth another try. */
export function isPassing(code: string): boolean {
  return PASSING.test(code);
}

/** Once the URL is `proven` to work, a refusal is no mistake in the configuration. */
export function explain(title: string, code: string, proven: boolean): SpillwayError {
  if (code === DISK_FULL) {
    return new SpillwayError('NO_SPACE', `${title} has a full disk. Free some space there.`);
  }
  if (isPassing(code)) {
    const [state, advice] = OUTAGES[code] ?? ['does not answer', CHECK_SERVERS];
    return new SpillwayError('UNAVAILABLE', `${title} ${state} (${code}). ${advice}.`);
  }
  const [, mistake] = MISTAKES.find(([pattern]) => pattern.test(code)) ?? [];
  if (!mistake) return new SpillwayError('IO_ERROR', `${title} failed (${code}). See its log.`);
  return new SpillwayError(proven ? 'UNAVAILABLE' : 'CONFIG_INVALID', `${title} ${mistake}.`);
}
