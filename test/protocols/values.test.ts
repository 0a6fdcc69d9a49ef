import assert from 'node:assert/strict';
import fc from 'fast-check';
import { Packr } from 'msgpackr';
import { decodeValue, encodeChecked } from '../../protocols/values.js';
import {
  alteredLeaves,
  extremes,
  foreignLeaves,
  holding,
  values,
} from '../operators/arbitraries.js';
import { failure, useSandbox } from '../support/sandbox.js';
import { Program } from '../system/program.js';

const MAX_BYTES = 1024 * 1024;
const RUNS = { seed: 5, numRuns: 2000 };
const encode = (value) => encodeChecked(value, 'payload', MAX_BYTES);

describe('values', () => {
  const sandbox = useSandbox();

  it('come back deeply equal', () => {
    const roundTrip = (value) => assert.deepEqual(decodeValue(encode(value)), value);
    fc.assert(fc.property(values(), roundTrip), RUNS);
  });

  it('come back deeply equal from among many objects, which name their keys once', () => {
    const rows = Array.from({ length: 100 }, (_, id) => ({ identifier: id }));
    const roundTrip = (value) =>
      assert.deepEqual(decodeValue(encode([rows, value])), [rows, value]);
    fc.assert(fc.property(values(), roundTrip), RUNS);
    roundTrip(rows.map((row, id) => ({ [`key ${id}`]: row })));
    assert(encode(rows).length < 100 * 'identifier'.length);
  });

  it('come back deeply equal beside a byte order mark, in a form that stays readable', () => {
    const marked = '\uFEFF'.padEnd(70, 'a');
    const roundTrip = (value) =>
      assert.deepEqual(decodeValue(encode([marked, value])), [marked, value]);
    fc.assert(fc.property(values(), roundTrip), RUNS);
    const stored = Buffer.from(`c1c1d4724091a22061d94920efbbbf${'61'.repeat(69)}`, 'hex');
    assert(encode({ a: marked }).equals(stored));
    assert.deepEqual(decodeValue(stored), { a: marked });
    assert.equal(encode({ a: '\uFEFF' }).toString('hex'), '81a161a3efbbbf');
  });

  it("keep the mark of a string or key of any length without msgpackr's native module", async () => {
    const source = `const sw = await start(config);
      const texts = Array.from({ length: 100 }, (_, length) => '\\uFEFF' + 'a'.repeat(length));
      await sw.queue('q').publishBatch(texts.map((text) => ({ payload: { [text]: [text] } })));
      const { messages } = await sw.queue('q').subscribe().poll();
      const items = messages.map(({ payload }) => new Proxy(payload, {}));
      let kept = 0;
      for await (const item of sw.spill.sort(items, { key: () => 0 }))
        if (Object.entries(item).flat(2).every((found) => found === texts[kept])) kept += 1;
      console.log(kept);
      await sw.close();`;
    const env = { MSGPACKR_NATIVE_ACCELERATION_DISABLED: 'true' };
    const result = await Program.of(sandbox().config({ queues: ['q'] }), source, env).ended;
    assert.deepEqual(result, { status: 0, stdout: '100\n', stderr: '' });
  });

  it('are not read with references, which no encoder writes', () => {
    const shared = [1];
    const bytes = new Packr({ structuredClone: true }).pack([shared, shared]);
    for (const marks of ['', 'c1', 'c1c1']) {
      const marked = Buffer.concat([Buffer.from(marks, 'hex'), bytes]);
      assert.throws(() => decodeValue(marked), /Structured clone extension is disabled/);
    }
  });

  it('keep a Map apart from an object, at any depth', () => {
    const value = { byId: new Map([[1, { 1: new Map([['a', {}]]) }]]), none: new Map() };
    assert.deepEqual(decodeValue(encode(value)), value);
  });

  it('come back when very wide or very deep', () => {
    for (const value of [...extremes(), [new Map(), extremes().slice(1)]]) {
      assert.deepEqual(decodeValue(encodeChecked(value, 'payload', Infinity)), value);
    }
  });

  it('share no memory with their bytes', () => {
    const value = [Buffer.from('abc'), Uint8Array.of(1, 2), Float64Array.of(3), new Map()];
    for (const sent of [value, value.slice(0, -1)]) {
      const bytes = Buffer.from(encode(sent));
      const received = decodeValue(bytes);
      bytes.fill(0);
      assert.deepEqual(received, sent);
    }
  });

  it('are refused if any part would not come back equal, with none of their text', () => {
    const refused = (inner) => {
      assert.throws(
        () => encode({ secretKey: 'secret text', secretPath: inner }),
        (error) => failure('INVALID_REQUEST')(error) && !/secret/i.test(error.message),
      );
    };
    fc.assert(fc.property(holding(fc.oneof(alteredLeaves, foreignLeaves)), refused), RUNS);
  });

  it('are refused as too large before shared references blow them up', () => {
    let value = [];
    for (let level = 0; level < 100; level++) value = [value, value];
    assert.throws(() => encode(value), failure('TOO_LARGE', /max_message_size/));
  });
});
