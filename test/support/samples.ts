import assert from 'node:assert/strict';

/** Checks samples of a scrape, named without the prefix. */
export function assertSamples(text, expected) {
  const lines = text.matchAll(/^spillway_(.+) (\S+)$/gm);
  const samples = new Map([...lines].map(([, name, value]) => [name, Number(value)]));
  const found = Object.keys(expected).map((name) => [name, samples.get(name)]);
  assert.deepEqual(Object.fromEntries(found), expected);
}
