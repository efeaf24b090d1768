import fc from 'fast-check';
import protobuf from 'protobufjs/minimal.js';
import { expect, test } from 'vitest';
import { finalizersOf } from '../../../src/leaks/stuck-terminating/collect.ts';
import { MalformedList } from '../../../src/platform/kube/list-splitter.ts';
import { MetadataSplitter } from '../../../src/platform/kube/metadata-splitter.ts';
import { clientOf, json, standIn } from './stand-in.ts';

const field = (number, ...parts) =>
  protobuf.Writer.create()
    .uint32((number << 3) | 2)
    .bytes(Buffer.concat(parts.map((part) => Buffer.from(part))))
    .finish();
const seconds = (value) => protobuf.Writer.create().uint32(8).int64(value).finish();
const listOf = (...items) =>
  Buffer.concat([
    Buffer.from('k8s\0'),
    field(1, field(2, 'PartialObjectMetadataList')),
    field(2, field(1, field(2, '7'), field(3, '')), ...items.map((item) => field(2, field(1, ...item)))),
  ]);
const named = (names) => listOf(...names.map((name) => [field(1, name), field(4, 'unread'.repeat(name.length))]));

function split(bytes, sizes = [bytes.length]) {
  const splitter = new MetadataSplitter();
  const items = [];
  for (let at = 0, turn = 0; at < bytes.length; turn++)
    items.push(...splitter.push(bytes.subarray(at, (at += sizes[turn % sizes.length]))));
  const envelope = splitter.end();
  return envelope && { ...envelope, items };
}

const settings = { seed: 30_000, numRuns: 300 };
const names = fc.array(fc.string({ unit: 'grapheme', minLength: 1, maxLength: 40 }));
const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 900 })), { minLength: 1 });

test('gives the same items however the bytes arrive', () => {
  fc.assert(
    fc.property(names, sizes, (names, sizes) => {
      expect(split(Buffer.concat([named(names), field(3, ''), field(4, '')]), sizes)).toMatchObject({
        metadata: { resourceVersion: '7' },
        items: names.map((name) => ({ metadata: { name } })),
      });
    }),
    settings,
  );
});

test('never takes part of a list for the whole', () => {
  fc.assert(
    fc.property(names, sizes, fc.nat(), (names, sizes, cut) => {
      const bytes = named(names);
      expect(split(bytes.subarray(0, cut % bytes.length), sizes)).toBeUndefined();
    }),
    settings,
  );
});

test('reads a deletion that is due after 2106', () => {
  expect(split(listOf([field(8), field(9, seconds(5_000_000_000))])).items).toMatchObject([
    { metadata: { creationTimestamp: undefined, deletionTimestamp: '2128-06-11T08:53:20Z' } },
  ]);
});

test('tells who added the finalizers of an object that is being deleted', () => {
  const written = JSON.stringify({ 'f:metadata': { 'f:finalizers': { 'v:"example.com/hold"': {} } } });
  const item = [
    field(9, seconds(1)),
    field(14, 'example.com/hold'),
    field(17, field(1, 'operator'), field(7, field(1, written))),
  ];
  const [{ metadata }] = split(listOf(item)).items;
  expect(finalizersOf(metadata)).toEqual([{ name: 'example.com/hold', addedBy: 'operator' }]);
});

const start = Buffer.concat([Buffer.from('k8s\0'), field(1, 'type')]);
test.each([
  ['a page of HTML', Buffer.from('<html>Sign in</html>')],
  ['an envelope with no list', Buffer.concat([start, field(3, 'gzip')])],
  ['a field that no list has', Buffer.concat([start, field(2, field(9, 'x'))])],
  ['a field that overruns its item', listOf([Buffer.from([0x0a, 3, 0x41])], [field(1, 'next')])],
  ['an item that overruns its list', Buffer.concat([start, Buffer.from([0x12, 1]), field(2, field(1))])],
  ['an item of 256 MiB', Buffer.concat([start, Buffer.from('128080808004128080808001', 'hex')])],
  ['a length that never ends', Buffer.concat([start, Buffer.from([0x12]), Buffer.alloc(20, 0x80)])],
])('rejects %s', (_, bytes) => {
  expect(() => split(bytes)).toThrow(MalformedList);
});

test('takes JSON from a server that offers no protobuf, and of Secrets only metadata in either', async () => {
  const { url, requests } = await standIn(json({ items: [{ metadata: { name: 'a' } }] }));
  const client = await clientOf(url);
  const options = { metadataOnly: true, brief: true };
  expect(await client.list('/api/v1/secrets', options, (item) => item)).toEqual([{ metadata: { name: 'a' } }]);
  expect(requests[0].headers.accept.split(',').map((type) => type.split(';').slice(0, 2))).toEqual([
    ['application/vnd.kubernetes.protobuf', 'as=PartialObjectMetadataList'],
    ['application/json', 'as=PartialObjectMetadataList'],
  ]);
});
