import type { ServerResponse } from 'node:http';
import { type ErrorCode, SpillwayError } from '../../../protocols/errors.js';
import type { Logger } from '../../../protocols/ports.js';

export interface Reply {
  readonly status: number;
  readonly type: string;
  readonly body: string | Buffer;
  readonly headers?: Readonly<Record<string, string>> | undefined;
}

/** With trusted types required and none defined, the browser refuses to parse any text as HTML. */
const POLICY = [
  "default-src 'none'",
  ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'self'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

const FOR_BROWSERS = {
  'cache-control': 'no-store',
  'content-security-policy': POLICY,
  'cross-origin-resource-policy': 'same-origin',
};

export function textReply(status: number, text: string): Reply {
  return { status, type: 'text/plain', body: `${text}\n` };
}

export function jsonReply(value: object): Reply {
  return { status: 200, type: 'application/json', body: JSON.stringify(value) };
}

/** Any other code is 500. */
export const STATUSES: Partial<Record<ErrorCode, number>> = {
  INVALID_REQUEST: 400,
  FILTER_DISABLED: 400,
  CURSOR_INVALID: 400,
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  UNKNOWN_QUEUE: 404,
  DUPLICATE: 409,
  PAYLOAD_MISMATCH: 409,
  FENCED: 409,
  CURSOR_EXPIRED: 410,
  TOO_LARGE: 413,
  OVERLOADED: 429,
  OUT_OF_MEMORY: 503,
  IO_ERROR: 503,
  UNAVAILABLE: 503,
  CLOSED: 503,
  QUEUE_FULL: 507,
  NO_SPACE: 507,
};

/** A mistake in the use of HTTP itself, which has a status of its own. */
export class HttpMistake extends SpillwayError {
  constructor(
    readonly status: number,
    message: string,
    readonly headers?: Reply['headers'],
  ) {
    super('INVALID_REQUEST', message);
  }
}

const CHALLENGE = { 'www-authenticate': 'Basic realm="Spillway", charset="UTF-8"' };

function headersOf(error: SpillwayError): Reply['headers'] {
  if (error instanceof HttpMistake) return error.headers;
  if (error.code === 'UNAUTHENTICATED') return CHALLENGE;
  // Whoever serves next at this address can take what a closing system cannot.
  return error.retryable || error.code === 'CLOSED' ? { 'retry-after': '1' } : undefined;
}

export function failureReply(
  error: unknown,
  logger: Logger,
  form: 'text' | 'json' = 'text',
): Reply {
  if (!(error instanceof SpillwayError)) {
    logger.error({ err: error }, 'A request could not be answered.');
    const unknown = new SpillwayError('OUTCOME_UNKNOWN', 'That failed. The log says why.');
    return failureReply(unknown, logger, form);
  }
  const { code, message, retryable } = error;
  const status = error instanceof HttpMistake ? error.status : (STATUSES[code] ?? 500);
  const reply =
    form === 'text'
      ? textReply(status, message)
      : jsonReply({ error: { code, message, retryable } });
  return { ...reply, status, headers: headersOf(error) };
}

export function writeHead(response: ServerResponse, { status, type, body, headers }: Reply): void {
  // No cache keeps the reply to a POST, and no page runs or embeds JSON that it may not sniff.
  const isCall = type === 'application/json' && response.req.method === 'POST';
  response.writeHead(status, {
    'content-type': `${type}; charset=utf-8`,
    'content-length': Buffer.byteLength(body),
    'x-content-type-options': 'nosniff',
    ...(isCall ? undefined : FOR_BROWSERS),
    ...headers,
  });
}

export function send(response: ServerResponse, reply: Reply): void {
  writeHead(response, reply);
  response.end(reply.body);
}

export const NOT_FOUND = textReply(
  404,
  'Not found. Try /, /metrics, /healthz or /dump. The API at `listen` is under /v1.',
);
