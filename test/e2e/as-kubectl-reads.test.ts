// Odd files, read by the real kubectl and by bilge. No cluster is needed, and kubectl is started once.
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { readFiles } from '../../src/lint/input/files.ts';
import { Unlister } from '../../src/lint/input/objects.ts';
import { piecesOf } from '../../src/platform/documents/reader.ts';
import { streamTextFile } from '../../src/platform/text-file.ts';
import { labTools } from '../lab/availability.mjs';
import { run, type Result } from '../lab/process.ts';

const KUBECTL = `${labTools}/bin/kubectl`;
/** NAME becomes the file's, so that kubectl's output can be told apart. */
const thing = (spec = 'a: 1') =>
  `apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: NAME}\nspec:\n${spec.replace(/^/gm, '  ')}\n`;
const JSON_THING = '{"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "NAME"}, "spec": {"a": 1}}';
const jsonThing = (spec: string) => JSON_THING.replace('{"a": 1}', spec);
const listOf = (item: string, head = 'apiVersion: v1\nkind: List') =>
  `${head}\nitems:\n- ${item.trimEnd().replaceAll('\n', '\n  ')}\n`;
const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le');

type Content = string | ((named: (text: string) => string) => Buffer);

const APPLIED: Record<string, Content> = {
  booleans: thing('a: [y, Y, yes, Yes, YES, n, N, no, NO, on, On, off, OFF, True, FALSE, yEs, tRUE, "yes"]'),
  nulls: thing('a: [~, null, Null, NULL, nULL, "", "null"]\nb:'),
  integers: thing(
    'a: [0644, 0o17, 0O17, 089, 0x1F, 0X1f, -0x1F, 0b101, -0b11, +12, 1_000, 1__0, 0_7, -010, 00, 0x, 0b2, _1]',
  ),
  floats: thing('a: [1.5, 1., .5, -.5, +.5, 1e3, 1E+3, 1.5e-3, 1_0.5, ._5, 1e, 1e999, 1.2.3, 09.5, ., -x]'),
  'base 60 and dates': thing(
    'a: [1:30, 190:20:30.15, 2026-01-31, 2026-01-31T10:00:00Z]\nb: 2001-12-14 21:59:43.10 -5\nc: =',
  ),
  'keys that are not text': thing('on: 1\nn: 2\n0x10: 3\n1.5: 4\n"yes": 5\n__proto__: 6\nconstructor: 7'),
  tags: thing(
    'a: !!str 1\nb: !!int "2"\nc: !!float 3\nd: !!bool "yes"\ne: !!binary aGk=\nf: !Ref 7\ng: !x {a: 1}\nh: !x [1]\ni: !!null\nj: !!set {a, b}\nk: !!timestamp 2026-01-31\nl: !!str\nm: !x',
  ),
  'duplicate keys': thing('a: {b: 1}\na: {c: 2}\nd: {e: 1, e: 2}'),
  'a merge below a key': thing('a: &a {x: 1, z: 1}\nb:\n  x: 2\n  <<: *a\n  z: 2'),
  'a list of merges': thing('a: &a {x: 1}\nb: &b {x: 2, z: 2}\nc: {<<: [*a, *b]}'),
  'two merges': thing('a: &a {x: 1, w: 1}\nb:\n  <<: *a\n  <<: {x: 2}\nc: {"<<": 1}'),
  anchors: thing('a: &a 1\nb: *a\nc: &a [2]\nd: *a # again\ne: &e\n  f: &f g\n*f : h\ni:\n- &i\n  j: 1\n- *i'),
  'explicit keys': thing('? a\n: 1\n? b'),
  'block scalars': thing('a: |+\n  x\n\nb: >-\n  x\n  y\n\n   z\nc: |2\n    x\nd: |# why\n  x\ne: |+\n  x\n'),
  'a block of text whose mark is beneath its key': `${thing('a:\n|\n  x\nb: 1')}other:\n>\n y\n`,
  'a ? outside brackets': thing('a: b?c\nd: :80\ne: ["f?", \':g\']'),
  escapes: thing(String.raw`a: "it\'s \x41\u00e9\U0001F600\\/\e\_\ \'"` + "\nb: 'it''s \\'"),
  'brackets not indented': `${thing('a: [')}"x",\n{b:\n1},\n]\n`,
  'quotes not indented': `${thing('a: "x')}y"\n  b: 'x\ny'\n`,
  'a plain string not indented': `${thing('a: [x')}y, z]\n`,
  'comments with no space': thing('a: [1]#x\nb: "c"#x\nd: e#x'),
  'flow oddities': thing('a: {b, c: , "d":1, e: [f: g], h: http://x:80/y, }'),
  'an empty last item': thing('a:\n- b:\n  -\n- c\n-\n  d: 1'),
  'tabs between words': thing('a:\t1\t# x\nb: [\n\t1,\t2]\nc: |\n  x\n  \ty\nd: "x\n\ty"'),
  'a tab after a plain value': thing('a: x\n  \t\nb: 1'),
  'all indented': thing().replace(/^/gm, '  '),
  'document markers': `---\n# none\n--- # next\n${thing()}...\n---#x\n${thing('a: 2')}---\n---`,
  'a document of null': `null\n---\n${thing()}`,
  CRLF: `---\n${thing('a: |\n  x\n  y')}---\n${thing()}`.replaceAll('\n', '\r\n'),
  'a byte order mark': `\ufeff${thing()}`,
  'UTF-16': (named) => utf16(named(thing('a: é😀').replaceAll('\n', '\r\n'))),
  'big-endian UTF-16 JSON': (named) => utf16(named(JSON_THING)).swap16(),
  'Latin-1': (named) => Buffer.from(named(thing('a: caf\xe9 x # \xfc')), 'latin1'),
  'a stream of JSON': `${JSON_THING}${JSON_THING}\n\n${JSON_THING}`,
  'JSON and then YAML': `${JSON_THING}\n---\n${thing()}`,
  'JSON with its own escapes': jsonThing('{\n\t"a": "\\ud83d\\ude00\\/\x7f",\n\t"b": 1E2, "b": -0.5\n}'),
  'JSON with a comment and a last comma': jsonThing('{"a": [1,], # why\n}'),
  'YAML in braces': `---\n{\n  apiVersion: "example.com/v1",\n  kind: Thing, # it's {\n  metadata: {name: NAME},\n  spec: {a: '}', b: it's},\n}\n`,
  'a list whose items have no kind': listOf(
    'metadata: {name: NAME}\nspec: {a: 1}',
    'apiVersion: example.com/v1\nkind: ThingList',
  ),
  'items in a kind that is no List': listOf(thing(), 'apiVersion: example.com/v1\nkind: Bundle'),
  'an empty List': `apiVersion: v1\nkind: List\nitems: []\n---\n${thing()}`,
};

/** With the line that bilge names. */
const REFUSED: Record<string, [Content, number]> = {
  'indentation by tab': [thing('a:\n\tb: 1'), 6],
  'a line of a tab': [`${thing()}\t\n  b: 1\n`, 6],
  'a comment after a tab': [`${thing('a: "x"')}\t# why\n`, 6],
  'a tab after a dash': [thing('a:\n-\tb'), 6],
  'a colon in a plain value': [thing('a: b: c'), 5],
  'uneven indentation': [thing('a:\n    b: 1\n  c: 2'), 7],
  'an open quote': [thing('a: "b\nc: 1'), 5],
  'an open bracket': [thing('a: [b'), 5],
  'an unknown escape': [thing('a: "\\d"'), 5],
  'a schedule without quotes': [thing('a: */5 * * * *'), 5],
  'a value that starts with @': [thing('a: @hourly'), 5],
  'a control character': [thing('a: 1 # \x1b'), 5],
  'an escaped slash': [thing('a: "b\\/"'), 5],
  'an escaped half of a character': [thing('a: "\\ud83d\\ude00"'), 5],
  'a ? within brackets': [thing('a: [http://b?c]'), 5],
  'a leading colon within brackets': [thing('a: [:80]'), 5],
  infinity: [thing('a: .inf'), 5],
  'a null key': [thing('~: 1'), 5],
  'a list as a key': [thing('[a]: 1'), 5],
  'a wrong tag': [thing('a: !!int b'), 5],
  'a merge of a scalar': [thing('<<: 1'), 5],
  'an anchor of another document': [`${thing('a: &a 1')}---\n${thing('a: *a')}`, 11],
  'an alias in its own anchor': [thing('a: &a [*a]'), 5],
  'a directive': [`%YAML 1.1\n---\n${thing()}`, 1],
  'an object on the line of its marker': [`${thing()}--- ${JSON_THING}\n`, 6],
  'a row of dashes': [`${thing()}------\n${thing()}`, 6],
  'a marker inside a string': [`${thing('a: "x')}---\n# y"\n`, 5],
  'a document of prose': [`${thing()}---\nThat is all.\n`, 7],
  'no kind': [`${thing()}---\napiVersion: v1\nmetadata: {name: a}\n`, 7],
  'JSON with a comma missing': [jsonThing('{\n"a": "b"\n"c": 1}'), 3],
  'JSON that is cut short': [JSON_THING.slice(0, -1), 1],
};

describe.skipIf(!existsSync(KUBECTL) && !process.env.LAB_REQUIRED)('as kubectl does', () => {
  const nameOf = (title: string) => `${title.toLowerCase().replace(/\W+/g, '-')}-case`;
  const pathOf = (title: string) => join(folder, `${nameOf(title)}.yaml`);
  let folder: string;
  let kubectl: Result;

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'bilge-kubectl-'));
    for (const [title, each] of Object.entries({ ...APPLIED, ...REFUSED })) {
      const content = Array.isArray(each) ? each[0] : each;
      const named = (text: string) => text.replaceAll('NAME', nameOf(title));
      writeFileSync(pathOf(title), typeof content === 'string' ? named(content) : content(named));
    }
    kubectl = await run([KUBECTL, 'label', '--local', '-f', folder, 'a=b', '-o', 'json'], { env: { HOME: folder } });
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  const faultsIn = async (title: string) =>
    (await readFiles([pathOf(title)], () => undefined)).sources.filter(({ status }) => status === 'failed');
  const complaintsOf = (title: string) => kubectl.stderr.split('\n').filter((line) => line.includes(pathOf(title)));

  test.each(Object.keys(APPLIED))('reads %s', async (title) => {
    const printed = JSON.parse(`[${kubectl.stdout.replaceAll('\n}\n{', '\n},{')}]`).flatMap(
      (each) => each.items ?? each,
    );
    const meaning = ({ apiVersion, kind, spec }) => JSON.parse(JSON.stringify({ apiVersion, kind, spec }));
    const expected = printed.filter(({ metadata }) => metadata.name === nameOf(title)).map(meaning);
    expect(complaintsOf(title)).toEqual([]);
    expect(expected).not.toEqual([]);
    expect(await faultsIn(title)).toEqual([]);

    // A dump is read without places, and no tool writes an item with nothing in it.
    for (const hasPlaces of title === 'an empty last item' ? [true] : [true, false]) {
      const [unlister, objects] = [new Unlister(), []];
      for await (const piece of piecesOf(streamTextFile(pathOf(title)), { hasPlaces }))
        objects.push(...unlister.add(piece));
      expect(objects.map(({ object }) => meaning(object))).toEqual(expected);
    }
  });

  test.each(Object.keys(REFUSED))('refuses %s, and names the line', async (title) => {
    expect(complaintsOf(title)).not.toEqual([]);
    expect((await faultsIn(title))[0]).toMatchObject({ line: REFUSED[title][1] });
  });

  // kubectl's complaint names no file.
  test('refuses a List in a List', async () => {
    writeFileSync(pathOf('nested'), listOf(listOf(thing())));
    const { stderr } = await run([KUBECTL, 'label', '--local', '-f', pathOf('nested'), 'a=b'], {
      env: { HOME: folder },
    });
    expect(stderr).toContain('is not a list');
    expect(await faultsIn('nested')).toMatchObject([{ line: 7 }]);
  });
});
