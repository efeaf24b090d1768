import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { piecesOf } from '../../../src/platform/documents/reader.ts';

async function read(text: string | Iterable<string>, hasPlaces = true) {
  const result = { documents: [], problems: [], largestBatch: 0 };
  let items = [];
  for await (const piece of piecesOf(typeof text === 'string' ? text.match(/[^]{1,9999}/g) : text, { hasPlaces })) {
    if ('problem' in piece) result.problems.push(`${piece.problem.line}: ${piece.problem.cause}`);
    else if ('items' in piece) {
      items = items.concat(piece.items);
      result.largestBatch = Math.max(result.largestBatch, piece.items.length);
    } else {
      (piece.document?.items ?? piece.document)?.unshift?.(...items.splice(0));
      result.documents.push(piece.document);
    }
  }
  return result;
}

const AWKWARD = [
  '- a',
  'a\n- b\n\n',
  '"],[',
  "it's",
  'items:',
  '\\',
  '# b',
  '*/5 * * * *',
  'a && b',
  '{',
  'x'.repeat(400),
];

test('a long list is cut into batches, and means the same however it is written', async () => {
  const item = fc.dictionary(
    fc.constantFrom('a', 'items', 'kind'),
    fc.constantFrom(...AWKWARD, 1, null, [[], { items: [1, 2] }]),
    { noNullPrototype: true },
  );
  const writers = [
    (value) => JSON.stringify(value),
    (value) => JSON.stringify(value, null, '\t'),
    (value) => stringify(value, { indentSeq: false, aliasDuplicateObjects: false }),
    (value) => stringify(value),
    (value) =>
      stringify(value, { collectionStyle: 'flow', defaultStringType: 'QUOTE_DOUBLE', defaultKeyType: 'PLAIN' }),
  ];
  const cases = fc.tuple(fc.array(item, { minLength: 3, maxLength: 6 }), fc.boolean(), fc.boolean());
  for (const [index, [some, isBare, hasPlaces]] of fc.sample(cases, { seed: 1, numRuns: 10 }).entries()) {
    const items = Array.from({ length: 200 }, (_, at) => ({ ...some[at % some.length], padding: 'x'.repeat(1000) }));
    const list = isBare ? items : { apiVersion: 'v1', items, kind: 'List', other: ['a', 'b'] };
    const { documents, problems, largestBatch } = await read(writers[index % writers.length](list), hasPlaces);
    expect([problems, documents]).toEqual([[], [list]]);
    expect(largestBatch).toBeGreaterThan(0);
    expect(largestBatch).toBeLessThan(100);
  }
});

test.each([true, false])('an anchor holds for all of a long list, and not for the next document', async (hasPlaces) => {
  const text = `head: &head {a: 1}\nitems:\n- &first {b: 2}\n${'- {<<: *head, c: *first}\n'.repeat(6000)}---\na: *head`;
  const { documents, problems } = await read(text, hasPlaces);
  expect(documents[0].items.at(-1)).toEqual({ a: 1, c: { b: 2 } });
  expect(problems).toEqual([expect.stringMatching(/^6005: .*unidentified alias/)]);
});

test('a dash inside a string is not where a long list is cut', async () => {
  const { documents, problems } = await read(`items:\n- "${'a\n- '.repeat(40_000)}"\n- b`);
  expect([problems, documents[0].items.length]).toEqual([[], 2]);
});

test('a fault in a long list has its line, and costs only its batch', async () => {
  const half = `- a: ${'b'.repeat(100)}\n`.repeat(3000);
  const { documents, problems } = await read(`items:\n${half}- a: b: c\n${half}`);
  expect(problems).toEqual([expect.stringMatching(/^3002: not valid/)]);
  expect(documents[0].items.length).toBeGreaterThan(5000);
});

test.each([true, false])('one bad object in a stream of JSON hides no other', async (hasPlaces) => {
  const { documents, problems } = await read('{"a": 1}\n{"b": "2" "c"}\n{"d": "3"\n{"e": 4}\n', hasPlaces);
  expect(documents).toEqual([{ a: 1 }, { e: 4 }]);
  expect(problems).toEqual([expect.stringMatching(/^2: /), expect.stringMatching(/^4: /)]);
});

const doubling = (entry: (alias: string) => string, times = 40) =>
  `a0: &a0 {x: 1}\n${Array.from({ length: times }, (_, i) => `a${i + 1}: &a${i + 1} ${entry(`*a${i}`)}\n`).join('')}`;

test.each([
  ['brackets', '['.repeat(100_000), '200 levels of nesting'],
  ['braces', '{'.repeat(100_000), '200 levels of nesting'],
  ['dashes', '- '.repeat(100_000), '200 levels of nesting'],
  ['aliases', doubling((alias) => `[${alias}, ${alias}]`), 'aliases stand for'],
  ['merges', doubling((alias) => `{<<: [${alias}, ${alias}]}`), 'aliases stand for'],
  [
    'aliases that follow a colon with no space',
    `{${doubling((alias) => `[${alias}, ${alias}]`).replace(/^(\w+): (.*)/gm, '"$1":$2,')}}`,
    'aliases stand for',
  ],
  ['a string that is aliased', `a: &a ${'x'.repeat(20_000)}\nb: [${'*a, '.repeat(1000)}]`, 'aliases stand for'],
  ['documents of aliases', `${doubling((alias) => `[${alias}, ${alias}]`, 17)}---\n`.repeat(5), 'aliases stand for'],
  ['a cycle', 'a: &a [*a]', 'inside its own anchor'],
  ['faults', 'a: [\n---\n'.repeat(1000), 'after 100 faults'],
])('refuses %s without end', async (_, text, cause) => {
  for (const hasPlaces of [true, false]) expect((await read(text, hasPlaces)).problems.at(-1)).toContain(cause);
});

test('refuses an object as soon as it is too large', async () => {
  let mebibytes = 0;
  function* endless() {
    yield 'a: ';
    for (; ; mebibytes++) yield 'x'.repeat(2 ** 20);
  }
  const { value } = await piecesOf(endless(), { hasPlaces: true }).next();
  expect([value.problem.cause, mebibytes]).toEqual(['past the limit of 16 MiB for one object', 15]);
});

test('takes deep schemas and many aliases', async () => {
  const text = `a: &a {b: 1}\nc: [${'*a, '.repeat(20_000)}]\nd: ${'{e: '.repeat(195)}1${'}'.repeat(195)}`;
  expect((await read(text)).problems).toEqual([]);
});
