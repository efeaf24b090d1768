import { mkdirSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { assessSaved } from '../../../../src/commands/saved/assess.ts';
import { Spool } from '../../../../src/commands/saved/shelf.ts';
import { CORDON_ANNOTATION } from '../../../../src/evidence/cluster/cordon.ts';
import { buildReport } from '../../../../src/report/build.ts';
import { verdictOf } from '../../../../src/report/verdict.ts';
import { list, node, pileup } from '../../../builders/dump.ts';
import { scratchFile, scratchFolder } from '../../scratch-folder.ts';

const json = (value) => JSON.stringify(value, null, 4);
const yaml = (value) => stringify(value, { indentSeq: false });
const utf16 = (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le');
const withoutKinds = (items) => items.map((item) => ({ ...item, kind: undefined, apiVersion: undefined }));
const read = async (paths, flags = {}) => (await assessSaved(paths, { output: 'json', ...flags })).assessment;
const scan = (...contents) => read(contents.map((content) => scratchFile('dump', content)));
const pileupRule = ({ rules }) => rules.find(({ id }) => id === 'cronjob-pileup');
const detailOf = ({ snapshot }, source) => snapshot.sources.find(({ name }) => name === source).detail;

const [a, b] = [pileup('a'), pileup('b')];
function running(namespace, nodeName, metadata = {}) {
  const [pod] = pileup(namespace, 1).pods;
  return {
    ...pod,
    metadata: { ...pod.metadata, name: 'web', uid: `web-${namespace}`, ownerReferences: [], ...metadata },
    spec: { ...pod.spec, nodeName },
    status: { phase: 'Running', containerStatuses: [{ name: 'main', state: { running: {} } }] },
  };
}
const proxy = running('kube-system', 'node-1');
const whole = list([...a.all, ...b.all, proxy, node]);

it('finds a pile-up, at the newest time in the dump', async () => {
  const { findings, limits, snapshot } = await scan(json(whole));
  expect(findings).toMatchObject([
    { subject: { namespace: 'a' }, held: { pods: 30 } },
    { subject: { namespace: 'b' } },
  ]);
  expect(limits).toMatchObject([{ name: 'pod-slots', used: 61, limit: 110 }]);
  expect(snapshot.takenAt).toBe(Date.parse('2026-03-01T10:29:00Z'));
});

it.each([
  ['minified JSON', JSON.stringify(whole)],
  ['a byte order mark and CRLF', `\ufeff${json(whole).replaceAll('\n', '\r\n')}`],
  ['UTF-16 JSON', utf16(json(whole))],
  ['big-endian UTF-16', utf16(json(whole)).swap16()],
  ['gzipped UTF-16 YAML', gzipSync(utf16(yaml(whole)))],
  ['YAML with indented items and comments', `# saved\n---\n${stringify(whole)}\n---\n`],
  ['YAML with anchors', stringify({ items: [...a.all, ...b.all, proxy, node], kind: 'List' })],
  ['a bare array', json(whole.items)],
  ['JSON lists in a row', json(list([...a.all, ...b.all, proxy])) + json(list([node]))],
  ['YAML lists in a row', `${yaml(list([...a.all, ...b.all, proxy]))}---\n${yaml(node)}`],
  ['a warning before JSON', `Warning: v1 Endpoints is deprecated\n${json(whole)}`],
  ['a warning before YAML', `W0301 10:00:00.000000  7 warnings.go:70] a: b: c\n${yaml(whole)}`],
  ['numbers in quotes', json(whole).replaceAll('"active": 1', '"active": "1"')],
  ['a List in a List', json(list([whole]))],
  ['the same list twice', json(whole) + json(whole)],
])('reads %s the same', async (_, content) => {
  const [{ findings, limits }, plain] = [await scan(content), await scan(json(whole))];
  expect({ findings, limits }).toEqual({ findings: plain.findings, limits: plain.limits });
});

it('reads long YAML in batches, and still names the line of a fault', async () => {
  const long = list(pileup('a', 700).all);
  const text = yaml(long);
  expect((await scan(text)).findings).toEqual((await scan(json(long))).findings);
  const { snapshot } = await scan(`${text}a: b: c\n`);
  expect(snapshot.sources.at(-1)).toMatchObject({ status: 'failed', line: text.split('\n').length });
}, 30_000);

it('takes a kind that the dump lacks as unknown', async () => {
  const assessment = await scan(json(list([a.cronJob, ...a.jobs])));
  expect(pileupRule(assessment)).toMatchObject({ status: 'blind', lacks: ['pods'] });
});

it("does not judge Jobs whose namespace's pods the dump lacks", async () => {
  const batch = json(list([a.cronJob, b.cronJob, ...a.jobs, ...b.jobs, node]));
  for (const assessment of [
    await scan(batch, json(list(a.pods))),
    await scan(json(list(whole.items.filter(({ kind, metadata }) => kind !== 'Pod' || metadata.namespace === 'a')))),
  ]) {
    expect(assessment.findings).toMatchObject([{ subject: { namespace: 'a' } }]);
    expect(assessment.findings[0].held.nodes).toBeUndefined();
    expect(assessment.limits).toEqual([]);
    expect(detailOf(assessment, 'cronjobs')).toBe('those in b were not judged: the dump has no pods there');
  }
  expect(pileupRule(await scan(json(list([b.cronJob, ...b.jobs])), json(list(a.pods)))).status).toBe('blind');
});

it('reads several namespaces of a dump, and refuses one that it does not have', async () => {
  const dump = scratchFile('dump', json(list([...a.all, ...b.all, ...pileup('c').all])));
  const { findings } = await read([dump], { namespace: 'a,c' });
  expect(findings.map(({ subject }) => subject.namespace)).toEqual(['a', 'c']);
  await expect(read([dump], { namespace: 'a,d' })).rejects.toThrow('there is no namespace d in the dump');
});

describe('a filtered dump', () => {
  const verdict = (assessment) => verdictOf(buildReport(assessment, { command: 'scan', flags: [] }));
  const labelled = (pod) => ({ ...pod, metadata: { ...pod.metadata, labels: { app: 'hello' } } });
  const other = { ...node, metadata: { ...node.metadata, name: 'node-2', uid: 'node-2' } };
  const finished = { ...a.jobs[0], status: { conditions: [{ type: 'Complete', status: 'True' }] } };
  const batch = [a.cronJob, b.cronJob, ...a.jobs, ...b.jobs];

  it.each([
    ['status.phase=Pending', [...a.pods, ...b.pods, node], 'no pod is running on node node-1'],
    ['spec.nodeName=node-1', [...a.pods, ...b.pods, proxy, node, other], 'no pod is running on node node-2'],
    ['app=hello', [...[...a.pods, ...b.pods, proxy].map(labelled), node], 'every pod has the label app=hello'],
  ])('by %s gives the leaks that it shows, and no totals', async (_, items, sign) => {
    const assessment = await scan(json(list([...batch, ...items])));
    expect(assessment.findings.map(({ held }) => [held.pods, held.nodes])).toEqual(Array(2).fill([30, undefined]));
    expect(assessment.limits).toEqual([]);
    expect(detailOf(assessment, 'pods')).toContain(sign);
  });

  it.each([
    ['pods', [a.cronJob, ...a.jobs, running('a', 'node-1')], 'Job a/hello-'],
    ['jobs', [a.cronJob, finished, ...a.pods], 'Pod a/hello-'],
  ])('that hides the %s of a pile-up is no all-clear', async (plural, items, witness) => {
    const assessment = await scan(json(list([...items, proxy, node])));
    expect([assessment.findings, verdict(assessment).status]).toEqual([[], 'unknown']);
    expect(detailOf(assessment, plural)).toContain(`the dump lacks ${plural} that ${witness}`);
  });

  it('may show no sign, so no dump of lists passes for the whole cluster', async () => {
    const assessment = await scan(json(list([a.cronJob, finished, running('a', 'node-1'), proxy, node])));
    expect(verdict(assessment)).toMatchObject({
      status: 'clean',
      summary: expect.stringContaining('pods and objects read in part'),
    });
  });

  it('does not make a node gone by leaving it out', async () => {
    const leaving = running('c', 'node-2', { deletionTimestamp: '2026-03-01T10:01:00Z' });
    const causes = async (...more) => {
      const { findings } = await scan(json(list([...whole.items, leaving, ...more])));
      return findings.filter(({ rule }) => rule === 'stuck-terminating').map(({ cause }) => cause);
    };
    expect(await causes()).toEqual([expect.stringContaining('is not among')]);
    expect(await causes(running('d', 'node-2'))).toEqual([expect.not.stringContaining('is not among')]);
  });
});

it("reads cluster-info's folder, whose items have no kind, and its standard output", async () => {
  const folder = scratchFolder();
  const pods = list(withoutKinds(a.pods), 'PodList');
  mkdirSync(`${folder}/a`);
  writeFileSync(`${folder}/a/pods.yaml`, yaml(pods));
  writeFileSync(`${folder}/nodes.json`, json(list(withoutKinds([node]), 'NodeList')));
  expect(pileupRule(await read([folder]))).toMatchObject({ status: 'blind', lacks: ['cronjobs', 'jobs'] });

  const batch = json(list([a.cronJob, ...a.jobs]));
  const log = '==== START logs for container c of pod a/p ====\n{"x\n==== END logs for container c of pod a/p ====\n';
  expect((await read([folder, scratchFile('batch', batch)])).findings).toHaveLength(1);
  expect((await scan(`${json(pods)}\n${log}${batch}`)).findings).toHaveLength(1);
});

it.each([
  ['', 'is empty'],
  [json(whole).slice(0, 5000), 'is cut short'],
  [yaml(list(a.all)).replace(/^kind: List.*/ms, ''), 'is cut short'],
  [gzipSync(json(whole)).subarray(0, 500), 'is cut short'],
  [
    json(list(a.pods.slice(0, 3))).replace('"kind": "Pod",', '"kind": "Pod"'),
    /line \d+, column \d+: not valid YAML or JSON/,
  ],
  [json(list([a.cronJob])).replace('"name": "hello",', ''), 'CronJob CronJob-a-hello has no name'],
  [json(list([{ ...a.jobs[0], status: { active: 'n/a' } }])), 'has text for its active'],
  [json(whole).replace(/"\d{4}-[^"]+Z"/g, (time) => `${Date.parse(JSON.parse(time)) / 1000}`), 'epoch seconds'],
  ['NAME READY\nweb 1/1\n', 'is not a snapshot'],
  [json(list([])), 'there are no Pods'],
  ['apiVersion: v1\nkind: Pod\nmetadata: {name: web}\n', 'bilge lint'],
])('names what is wrong with bad input %#', async (content, cause) => {
  await expect(scan(content)).rejects.toThrow(cause);
});

it('keeps the field managers that tell whose a cordon is', async () => {
  const cordoned = (managedFields) => ({
    ...node,
    metadata: { ...node.metadata, annotations: { [CORDON_ANNOTATION]: '{}' }, managedFields },
    spec: { unschedulable: true },
  });
  const detailWith = async (managedFields) => detailOf(await scan(json(list([cordoned(managedFields)]))), 'nodes');
  expect(await detailWith(undefined)).toContain('--show-managed-fields');
  expect(await detailWith([{ manager: 'kubectl' }])).toBeUndefined();
});

it('gives back batches that did not fit in memory', () => {
  const spool = new Spool(10);
  const batches = [['1'], ['"second"', '2'], ['{"third":3}']].map((objects) => spool.put(objects));
  expect(batches.map((batch) => batch())).toEqual([[1], ['second', 2], [{ third: 3 }]]);
  spool.close();
});
