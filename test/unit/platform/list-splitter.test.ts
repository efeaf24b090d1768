import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ListSplitter, MalformedList } from '../../../src/platform/kube/list-splitter.ts';

const settings = { seed: 76570, numRuns: 500 };
const awkward = fc.string({ unit: fc.constantFrom('"', '\\', ',', '[', ']', '{', '}', ':', 'é', '😀', '"items":[') });
const value = fc.oneof(fc.jsonValue(), awkward, fc.dictionary(awkward, fc.array(awkward)));
const list = fc
  .tuple(value, fc.array(value), value, awkward, fc.constantFrom(0, 2))
  .map(([before, items, after, token, indent]) =>
    Buffer.from(JSON.stringify({ before, 'x"items': [1], items, after, metadata: { continue: token } }, null, indent)),
  );
const chunkSizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 900 })), {
  minLength: 1,
});

function split(bytes: Buffer, sizes = [7]): object | undefined {
  const splitter = new ListSplitter();
  const items: unknown[] = [];
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    items.push(...splitter.push(bytes.subarray(at, (at += sizes[turn % sizes.length] ?? 1))));
  }
  const envelope = splitter.end();
  return envelope && { ...envelope, items };
}

test('agrees with JSON.parse however the bytes arrive', () => {
  fc.assert(
    fc.property(list, chunkSizes, (bytes, sizes) => {
      expect(split(bytes, sizes)).toEqual(JSON.parse(bytes.toString()));
    }),
    settings,
  );
});

test('is not misled by what only looks like the start of an item', () => {
  const { tree } = fc.letrec((tie) => ({
    tree: fc.record(
      { cells: fc.array(fc.oneof({ maxDepth: 2 }, awkward, fc.constant(',{"cells":'), tie('tree')), { maxLength: 2 }) },
      { noNullPrototype: true },
    ),
  }));
  fc.assert(
    fc.property(fc.array(tree, { size: 'medium' }), fc.array(tree), chunkSizes, (items, after, sizes) => {
      expect(split(Buffer.from(JSON.stringify({ items, after })), sizes)).toEqual({ items, after });
    }),
    settings,
  );
});

test('never takes part of a list for the whole', () => {
  fc.assert(
    fc.property(list, chunkSizes, fc.nat(), (bytes, sizes, cut) => {
      expect(split(bytes.subarray(0, cut % bytes.length), sizes)).toBeUndefined();
    }),
    settings,
  );
});

test('takes null items as none', () => {
  expect(split(Buffer.from('{"items":null}'))).toEqual({ items: [] });
});

test.each([
  '<html>Sign in</html>',
  '[]',
  '{"kind":"Status"}',
  '{"items":{}}',
  '{"items":[1,]}',
  '{"items":[,1]}',
  '{"items":[{}{}]}',
  '{"items":[{"a":1},{"a":2},,{"a":3}]}',
  '{"items":[{"a":1},{"a":2}],[{},{"a":3}]}',
  '{"items":[1}}',
  '{"items":[1]}{"kind":"Status"}',
])('rejects %s', (text) => {
  for (const size of [1, 18, 100]) expect(() => split(Buffer.from(text), [size])).toThrow(MalformedList);
});
