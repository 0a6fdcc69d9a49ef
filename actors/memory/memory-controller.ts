import { check } from '../../protocols/check.js';
import type { Details, DumpMemory } from '../../protocols/dump.js';
import { closedError, invalidRequest, SpillwayError } from '../../protocols/errors.js';
import type { Event, NactRef } from '../../protocols/exchange.js';
import { GREEN_PERCENT, PRESSURE_REPEAT_MS, RESERVE_TIMEOUT_MS } from '../../protocols/limits.js';
import {
  type Account,
  type MemoryProtocol,
  type Pressure,
  rawMemoryRequestSchema,
  type Release,
  type Released,
  type Reserve,
  type Reserved,
} from '../../protocols/memory.js';
import type { Cancel } from '../../protocols/ports.js';
import { SetMap } from '../../protocols/set-map.js';
import { formatBytes, quote } from '../../protocols/text.js';
import type { ActorSpec, Behaviour, Letter, LetterOf } from '../runtime/actor.js';
import type { Context } from '../runtime/context.js';
import { fairShare } from './fair-share.js';
import type { Ledger } from './ledger.js';

/** The least that a holder is asked for, and the growth that makes us ask again, per limit. */
const USEFUL_SHARE = 1 / 32;

interface RawHolder {
  readonly account: Account;
  replyTo: NactRef | undefined;
}

interface Reservation {
  readonly letter: LetterOf<Event, Reserved>;
  readonly account: Account;
  readonly bytes: number;
  readonly sinceMs: number;
}

class MemoryController implements Behaviour<MemoryProtocol> {
  #waiting: Reservation[] = [];
  readonly #waitingOf = new SetMap<Account, Reservation>();
  #cancelRepeat: Cancel | undefined;
  #reviewDue = false;

  constructor(
    private readonly context: Context<MemoryProtocol>,
    private readonly ledger: Ledger,
    private readonly rawHolders: Map<string, RawHolder>,
  ) {
    this.#review();
  }

  receive(letter: Letter<MemoryProtocol>): void {
    switch (letter.type) {
      case 'reserve':
        return this.#reserve(letter, this.#rawAccount(letter), letter.event.bytes);
      case 'grow':
        return this.#reserve(letter, letter.event.account, letter.event.bytes);
      case 'release':
        return this.#release(letter);
      case 'usageChanged':
        return this.#review();
    }
  }

  hurry(): void {
    for (const { letter } of this.#waiting.splice(0)) letter.fail(closedError());
  }

  describe(): Details {
    const { usedBytes, limitBytes, zone } = this.ledger.describe();
    const nowMs = this.context.clock.elapsedMs();
    const reservationWaitMs = Math.round(nowMs - (this.#waiting[0]?.sinceMs ?? nowMs));
    return {
      usedBytes,
      limitBytes,
      zone,
      reservationsWaiting: this.#waiting.length,
      reservationWaitMs,
    };
  }

  #rawAccount({ event: { holder }, replyTo }: LetterOf<Reserve, Reserved>): Account {
    const known = this.rawHolders.get(holder) ?? {
      replyTo,
      account: this.ledger.open(holder, (bytes) => {
        const pressure: Pressure = { type: 'pressure', holder, bytes };
        if (known.replyTo) this.context.notify(known.replyTo, pressure);
      }),
    };
    known.replyTo = replyTo;
    this.rawHolders.set(holder, known);
    return known.account;
  }

  #reserve(letter: LetterOf<Event, Reserved>, account: Account, bytes: number): void {
    const reservation = { letter, account, bytes, sinceMs: this.context.clock.elapsedMs() };
    if (this.#settle(reservation, reservation.sinceMs, {})) return this.#forgetIfIdle(account);
    this.#waiting.push(reservation);
    this.#waitingOf.add(account, reservation);
    if (this.#reviewDue) return;
    this.#reviewDue = true;
    this.context.later(() => this.#review());
  }

  #release(letter: LetterOf<Release, Released>): void {
    const { holder } = letter.event;
    const account = this.rawHolders.get(holder)?.account;
    const heldBytes = account?.bytes ?? 0;
    const { bytes = heldBytes } = letter.event;
    if (bytes > heldBytes) {
      const problem = `${quote(holder)} holds ${heldBytes} bytes and cannot release ${bytes}`;
      return letter.fail(invalidRequest('release', problem));
    }
    account?.add(-bytes);
    if (account && letter.event.bytes === undefined) this.#cancelWaiting(account);
    if (account) this.#forgetIfIdle(account);
    letter.reply({ type: 'released', holder, heldBytes: heldBytes - bytes });
  }

  /** A holder that gives everything back may stop, and must not be granted more afterwards. */
  #cancelWaiting(account: Account): void {
    if (!this.#waitingOf.has(account)) return;
    account.close();
    this.#review();
  }

  /** A raw holder has no `close`, so it exists only while it holds or wants something. */
  #forgetIfIdle(account: Account): void {
    if (account.bytes > 0 || this.rawHolders.get(account.holder)?.account !== account) return;
    if (this.#waitingOf.has(account)) return;
    account.close();
    this.rawHolders.delete(account.holder);
  }

  /** Grants or refuses a reservation. False if it has to wait. Refusals that come together share a `survey`. */
  #settle(
    { letter, account, bytes, sinceMs }: Reservation,
    nowMs: number,
    survey: { holders?: DumpMemory['holders'] },
  ): boolean {
    const { usedBytes, limitBytes } = this.ledger;
    const hopeless = bytes > limitBytes;
    if (account.closed) {
      letter.fail(closedError(`The reservation ${quote(account.holder)}`));
    } else if (usedBytes + bytes <= limitBytes) {
      account.add(bytes);
      letter.reply({ type: 'reserved', holder: account.holder, heldBytes: account.bytes });
    } else if (hopeless || nowMs - sinceMs >= RESERVE_TIMEOUT_MS) {
      const [largest] = (survey.holders ??= this.ledger.describe().holders);
      const most = largest
        ? `, ${formatBytes(largest.bytes)} of it by ${quote(largest.holder)}`
        : '';
      const problem =
        `${quote(account.holder)} asked for ${formatBytes(bytes)}, but memory.limit is ` +
        `${formatBytes(limitBytes)} and ${formatBytes(usedBytes)} is in use${most}.`;
      const fix = hopeless ? 'Ask for less' : 'Release some';
      letter.fail(
        new SpillwayError('OUT_OF_MEMORY', `${problem} ${fix} or raise the limit.`, { hopeless }),
      );
    } else return false;
    return true;
  }

  #review(): void {
    const { ledger, context } = this;
    const earlier = this.#waiting;
    this.#reviewDue = false;
    const nowMs = context.clock.elapsedMs();
    const settled: Reservation[] = [];
    const survey = {};
    this.#waiting = [];
    for (const reservation of earlier) {
      if (this.#settle(reservation, nowMs, survey)) settled.push(reservation);
      else this.#waiting.push(reservation);
    }
    for (const reservation of settled) {
      this.#waitingOf.delete(reservation.account, reservation);
      this.#forgetIfIdle(reservation.account);
    }
    const { limitBytes, yellowBytes } = ledger;
    // A low spilling_percent still needs a gap between the two lines.
    const greenBytes = Math.min((limitBytes * GREEN_PERCENT) / 100, yellowBytes * 0.75);
    const wantedBytes = this.#waiting.reduce((sum, { bytes }) => sum + bytes, 0);
    const demandBytes = ledger.usedBytes + wantedBytes;
    ledger.yellow = demandBytes >= yellowBytes || (ledger.yellow && demandBytes > greenBytes);

    const changed = (): void => context.tell(context.self, { type: 'usageChanged' });
    this.#cancelRepeat?.();
    if (!ledger.yellow) return ledger.watch(-Infinity, yellowBytes, changed);
    const fitsAtBytes = this.#waiting.reduce(
      (highest, { bytes }) => Math.max(highest, limitBytes - bytes),
      -Infinity,
    );
    const lowBytes = wantedBytes > 0 ? fitsAtBytes : greenBytes;
    ledger.watch(lowBytes, ledger.usedBytes + limitBytes * USEFUL_SHARE, changed);
    this.#cancelRepeat = context.after(PRESSURE_REPEAT_MS, () => this.#review());
    this.#press(Math.max(0, greenBytes - wantedBytes));
  }

  #press(targetBytes: number): void {
    const { accounts, usedBytes, limitBytes } = this.ledger;
    const waitedMs = this.context.clock.elapsedMs() - (this.#waiting[0]?.sinceMs ?? Infinity);
    // Where the largest holders do not give way, fairness has to.
    const desperate = usedBytes > limitBytes || waitedMs >= PRESSURE_REPEAT_MS;
    const holders = [...accounts].filter(({ bytes }) => bytes > 0);
    const held = holders.map(({ bytes }) => bytes);
    const shareBytes = desperate ? 0 : fairShare(held, targetBytes);
    const usefulBytes = Math.ceil(limitBytes * USEFUL_SHARE);
    for (const { bytes, onPressure } of holders) {
      if (bytes <= shareBytes) continue;
      onPressure?.(Math.min(bytes, Math.max(bytes - shareBytes, usefulBytes)));
    }
  }
}

export function memoryController(ledger: Ledger): ActorSpec<MemoryProtocol> {
  // Like the counters themselves, these outlive a restart: the holders still have their memory.
  const rawHolders = new Map<string, RawHolder>();
  return {
    kind: 'MemoryController',
    name: 'memory',
    create: (context) => new MemoryController(context, ledger, rawHolders),
    admit: (raw) => check(rawMemoryRequestSchema, raw, 'memory event'),
  };
}
