import fc from 'fast-check';
import protobuf from 'protobufjs';
import { expect, it } from 'vitest';
import { decode, encode, type Fields } from '../../../src/platform/protobuf.ts';

const theirs = protobuf
  .parse(
    `syntax = "proto3";
    message Part { string name = 1; int32 state = 2; }
    message Whole {
      string id = 1; bool on = 2; int32 small = 3; int64 signed = 4; uint64 large = 5; repeated string tags = 6;
      map<string, string> labels = 7; Part part = 8; repeated Part parts = 300;
      double skippedA = 9; fixed32 skippedB = 10; bytes skippedC = 11; int64 skippedD = 12;
    }`,
  )
  .root.lookupType('Whole');

const messages = { Part: { name: { id: 1, type: 'string' }, state: { id: 2, type: 'int32' } } };
const WHOLE: Fields = {
  id: { id: 1, type: 'string' },
  on: { id: 2, type: 'bool' },
  small: { id: 3, type: 'int32' },
  signed: { id: 4, type: 'int64' },
  large: { id: 5, type: 'uint64' },
  tags: { id: 6, type: 'string', rule: 'repeated' },
  labels: { id: 7, type: 'string', rule: 'map' },
  part: { id: 8, type: 'Part' },
  parts: { id: 300, type: 'Part', rule: 'repeated' },
};

const text = fc.string({ unit: 'binary', maxLength: 70, size: 'max' });
const part = fc.record({ name: text, state: fc.integer() }, { requiredKeys: [] });
const whole = fc.record(
  {
    id: text,
    on: fc.boolean(),
    small: fc.integer(),
    signed: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map(String),
    large: fc.bigInt(0n, 2n ** 64n - 1n).map(String),
    tags: fc.array(text),
    labels: fc.dictionary(fc.stringMatching(/^[a-z./]{0,20}$/), text),
    part,
    parts: fc.array(part),
  },
  { requiredKeys: [] },
);
const SKIPPED = { skippedA: 1.5, skippedB: 7, skippedC: Buffer.of(255, 255), skippedD: -1 };
const settings = { seed: 1, numRuns: 200 };

const bytesOf = (message: object) => Buffer.from(theirs.encode(theirs.fromObject(message)).finish());
function asTheyRead(bytes: Buffer) {
  const all = theirs.toObject(theirs.decode(bytes), { defaults: true, longs: String });
  return Object.fromEntries(Object.keys(WHOLE).map((name) => [name, all[name]]));
}

it('reads what protobufjs writes as protobufjs does, and skips fields that it was not told of', () => {
  fc.assert(
    fc.property(whole, (message) => {
      const bytes = bytesOf({ ...message, ...SKIPPED });
      expect(decode(bytes, WHOLE, messages)).toEqual(asTheyRead(bytes));
    }),
    settings,
  );
});

it('writes what protobufjs reads', () => {
  fc.assert(
    fc.property(whole, (message) => {
      expect(asTheyRead(encode(message, WHOLE, messages))).toEqual(asTheyRead(bytesOf(message)));
    }),
    settings,
  );
});

it('joins the repeated fields of messages that lie end to end', () => {
  const bytes = Buffer.concat([bytesOf({ tags: ['a'] }), bytesOf({ tags: ['b'] })]);
  expect(decode(bytes, WHOLE, messages).tags).toEqual(['a', 'b']);
});

it.each([{ parts: [{ name: 'x'.repeat(200), state: 300 }] }, { signed: -1 }, { skippedA: 1 }, { labels: { a: 'b' } }])(
  'takes no field that is cut short for a whole one: %#',
  (message) => {
    const bytes = bytesOf(message);
    for (let length = 1; length < bytes.length; length++)
      expect(() => decode(bytes.subarray(0, length), WHOLE, messages)).toThrow('cut short');
  },
);

it('refuses a field that runs past the end of its message, or is of another type', () => {
  expect(() => decode(Buffer.of(0x42, 2, 0x0a, 2, 0x10, 1), WHOLE, messages)).toThrow('cut short');
  expect(() => decode(Buffer.of(0x08, 1), WHOLE, messages)).toThrow("the answer's id is no string");
});
