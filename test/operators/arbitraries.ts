import fc from 'fast-check';

const texts = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string({ unit: 'binary-ascii', maxLength: 300, size: 'max' }),
  fc.constantFrom('\ufeffmarked', `\ufeff${'long'.repeat(40)}`),
);
const fieldNames = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 3 }),
  fc.constantFrom('constructor', 'toJSON', 'hasOwnProperty', 'length', '__keys__', '0', '7', 'a'),
);

const leaves = fc.oneof(
  fc.constantFrom(null, undefined, true, false),
  fc.integer(),
  fc.maxSafeInteger(),
  fc.double().map((number) => number + 0),
  fc.bigInt(),
  fc.bigInt(-(2n ** 65n), 2n ** 65n),
  texts,
  fc.date({ noInvalidDate: true }),
  fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  fc.oneof(fc.uint8Array(), fc.int16Array(), fc.float64Array(), fc.bigInt64Array()),
);

/** Nested data of every supported type. */
export function values(extraLeaves = leaves) {
  return fc.letrec((tie) => {
    const few = { maxLength: 4 };
    return {
      value: fc.oneof(
        { maxDepth: 3 },
        fc.oneof(leaves, leaves, extraLeaves),
        fc.array(tie('value'), few),
        fc.array(fc.tuple(fieldNames, tie('value')), few).map(Object.fromEntries),
        fc.array(fc.tuple(tie('value'), tie('value')), few).map((entries) => new Map(entries)),
        fc.array(tie('value'), few).map((items) => new Set(items)),
      ),
    };
  }).value;
}

/** The deepest value that is allowed, and values past the 16-bit counts of the format. */
export function extremes() {
  const entries = Array.from({ length: 70_000 }, (_, index) => [`field ${index}`, index]);
  return [
    Array.from({ length: 199 }).reduce((inner) => ({ inner }), {}),
    Object.fromEntries(entries),
    new Map(entries),
    new Set(entries),
    { ['k'.repeat(70_000)]: 2n ** 70_000n },
  ];
}

/** Data that MessagePack would change. */
export const alteredLeaves = fc.constantFrom(
  [-0],
  'secret \ud800',
  { 'secret \udc00': 1 },
  JSON.parse('{"__proto__": {"secret": 1}}'),
  new Date(NaN),
);

class Secret {}
const cycle = { secret: [] };
cycle.secret.push(cycle);

/** More than data. */
export const foreignLeaves = fc.constantFrom(
  function secret() {},
  Symbol('secret'),
  { [Symbol('secret')]: 1 },
  new Secret(),
  new Error('secret'),
  /secret/,
  new (class extends Array {})(),
  Object.create(null),
  Object.create(Date.prototype),
  Object.create(Array.prototype),
  new Array(3),
  Object.assign([1], { secret: 1 }),
  Object.assign(new Array(1), { secret: 1 }),
  Object.assign(new Map(), { secret: 1 }),
  new ArrayBuffer(1),
  cycle,
);

/** One of `inner`, wrapped in any containers. */
export function holding(inner) {
  const wrappers = fc.constantFrom(
    (value) => [1, value],
    (value) => ({ value }),
    (value) => new Set([value]),
    (value) => new Map([[value, 1]]),
    (value) => new Map([[1, value]]),
  );
  return fc
    .tuple(inner, fc.array(wrappers, { maxLength: 4 }))
    .map(([value, wraps]) => wraps.reduce((wrapped, wrap) => wrap(wrapped), value));
}

/** Keys of every supported type, with many near misses among them. */
export const keys = fc.letrec((tie) => ({
  key: fc.oneof(
    { maxDepth: 2 },
    fc.oneof(
      fc.constantFrom(undefined, null, false, true, 0, -0, 1, 1n, '1', '', NaN, new Date(1)),
      fc.double(),
      fc.bigInt(),
      fc.bigInt(-300n, 300n),
      fc.date({ noInvalidDate: true }),
      fc.string({ unit: fc.constantFrom(...'\0\x01\x02a\x7f\x80é\uffff😀', '\ud800') }),
    ),
    fc.array(tie('key'), { maxLength: 3 }),
  ),
})).key;
