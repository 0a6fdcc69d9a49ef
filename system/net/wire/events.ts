/**
 * The conversation on a WebSocket. The client sends `[id, to, request]`, and gets exactly one
 * `[id, reply]`, in any order. A member's notices come under the id of its `join`. Under the id 0
 * the server sends a `listing`, first and after each reload, and `draining` when it is to close.
 * The events are the actors' own. Here and in short-forms.ts are the few that need another form.
 */
import type { Publication } from '../../../protocols/drafts.js';
import { type ErrorCode, SpillwayError } from '../../../protocols/errors.js';
import type { Event, Failed } from '../../../protocols/exchange.js';
import type { Listing } from '../../../protocols/gateway.js';
import type { Commit, MessageFound } from '../../../protocols/groups.js';
import { MAX_REQUEST_HEAD_BYTES } from '../../../protocols/limits.js';
import type { Message } from '../../../protocols/messages.js';
import { Outcomes, type PackedRefusal, type Run } from '../../../protocols/outcomes.js';
import type { Advanced, GroupStats, StatsFound, Store } from '../../../protocols/router.js';
import type { Appended } from '../../../protocols/shard.js';
import { formatBytes } from '../../../protocols/text.js';
import { type BodyReader, BodyWriter, encodeFrame, headBytesOf } from './frame.js';
import { type PackedMessages, packMessages, unpackMessages } from './messages.js';
import { packPublications } from './publications.js';
import { packCommit, packStore, ShortForm } from './short-forms.js';

export const NEWS_ID = 0;

/** The client's workers should finish and leave. It takes no more joins. */
export interface Draining {
  readonly type: 'draining';
}

/** `advanced` is for a node, one of whose scans has read that queue to its end. */
export type News = Listing | Draining | Advanced;

/** What matters of any request for its way there and back. */
export interface WireRequest extends Event {
  readonly publications?: readonly Publication[];
  /** These three stay in the process. */
  readonly notify?: unknown;
  readonly watcher?: unknown;
  readonly outlet?: unknown;
  /** With this or an outlet, the messages go on to another process, so values stay encoded. */
  readonly encoded?: boolean | undefined;
}

interface WithMessages extends Event {
  readonly messages: readonly Message[];
}

/** The short form of `appended`. */
type PackedAppended = readonly [runs: Run[], refusals: readonly PackedRefusal[]];

interface PackedReply extends Event {
  readonly messages?: PackedMessages;
  readonly error?: readonly [code: ErrorCode, message: string];
  readonly stats?: StatsFound['stats'];
  /** As pairs, since a group may be called `__proto__`. */
  readonly groupStats?: readonly (readonly [string, GroupStats])[];
}

export function encodeRequest(id: number, to: unknown, request: WireRequest): Buffer {
  const body = new BodyWriter();
  const frame = encodeFrame(packRequest(id, to, request, body), body);
  if (headBytesOf(frame) <= MAX_REQUEST_HEAD_BYTES) return frame;
  const limit = `${formatBytes(MAX_REQUEST_HEAD_BYTES)}, its messages aside`;
  throw new SpillwayError('TOO_LARGE', `A request may have ${limit}. Use a shorter filter.`);
}

function packRequest(id: number, to: unknown, request: WireRequest, body: BodyWriter): unknown[] {
  const { type, publications } = request;
  if (type === 'store') return [id, ShortForm.store, packStore(request as Store, body)];
  if (type === 'commit') return [id, ShortForm.commit, packCommit(request as Commit)];
  if (publications)
    return [id, to, { ...request, publications: packPublications(publications, body) }];
  if (!(request.notify ?? request.watcher ?? request.outlet)) return [id, to, request];
  const local = ['notify', 'watcher', 'outlet'];
  const travelling = Object.entries(request).filter(([key]) => !local.includes(key));
  return [id, to, Object.fromEntries(travelling)];
}

export function encodeReply(id: number, reply: Event): Buffer {
  const body = new BodyWriter();
  return encodeFrame([id, packReply(reply, body)], body);
}

function packReply(reply: Event, body: BodyWriter): PackedReply | PackedAppended {
  const { type } = reply;
  switch (type) {
    case 'appended': {
      const { runs, refusals } = (reply as Appended).outcomes.pack();
      return [runs, refusals];
    }
    case 'polled':
    case 'scanned':
      return { ...reply, messages: packMessages((reply as WithMessages).messages, body) };
    case 'messageFound': {
      const { message } = reply as MessageFound;
      return { type, messages: packMessages(message ? [message] : [], body) };
    }
    case 'statsFound': {
      const { stats } = reply as StatsFound;
      return { type, stats: { ...stats, groups: {} }, groupStats: Object.entries(stats.groups) };
    }
    case 'failed': {
      const { code, message } = (reply as Failed).error;
      return { type, error: [code, message] };
    }
    default:
      return reply;
  }
}

export function unpackReply(packed: Event, body: BodyReader, request: WireRequest): Event {
  if (Array.isArray(packed)) {
    const [runs, refusals] = packed as unknown as PackedAppended;
    const outcomes = Outcomes.unpack({ runs, refusals }, request.publications!);
    return { type: 'appended', outcomes } as Appended;
  }
  const { type, messages, error, stats, groupStats } = packed as PackedReply;
  let parts: object | undefined;
  if (error) parts = { error: new SpillwayError(...error) };
  else if (stats)
    return { type, stats: { ...stats, groups: Object.fromEntries(groupStats!) } } as Event;
  else if (Array.isArray(messages)) {
    const found = unpackMessages(messages, body, Boolean(request.outlet ?? request.encoded));
    if (type === 'messageFound') return { type, message: found[0] } as Event;
    parts = { messages: found };
  }
  return Object.assign(packed, parts);
}
