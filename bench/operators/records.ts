/** The orders and the users of the operators' rows. As JSON, each takes about 120 bytes. */

import { join } from 'node:path';
import { randomKey } from '../workloads/noise.js';

export interface Order {
  readonly id: number;
  readonly user: string;
  readonly time: number;
  readonly cents: number;
  readonly note: string;
}

export interface User {
  readonly user: string;
  readonly country: string;
  readonly credit: number;
  readonly address: string;
}

export interface Files {
  readonly orders: string;
  readonly users: string;
}

export const CENTS_PER_ORDER = 1250;
export const CREDIT_PER_USER = 300;
const COUNTRIES = ['de', 'fr', 'jp', 'br', 'ke'];

export function filesIn(directory: string): Files {
  return { orders: join(directory, 'orders.jsonl'), users: join(directory, 'users.jsonl') };
}

function userName(number: number): string {
  return `user-${randomKey(number).slice(0, 8)}`;
}

/** The users take turns, so no two orders of one user lie near each other. */
export function* orders(count: number, userCount: number): Generator<Order> {
  for (let id = 0; id < count; id++) {
    const [user, note] = [userName(id % userCount), `parcel ${randomKey(id)}`];
    yield { id, user, time: 1_700_000_000_000 + id, cents: CENTS_PER_ORDER, note };
  }
}

/** In an order that has nothing to do with that of the orders. */
export function* users(count: number): Generator<User> {
  const primeStep = 7919;
  for (let index = 0; index < count; index++) {
    const user = userName((index * primeStep) % count);
    const country = COUNTRIES[index % COUNTRIES.length] as string;
    const address = `${index} Long Market Street, ${randomKey(index)}`;
    yield { user, country, credit: CREDIT_PER_USER, address };
  }
}
