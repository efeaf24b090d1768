import { readFileSync, statSync } from 'node:fs';
import { expect, it } from 'vitest';
import { openSnapshot, saveSnapshot } from '../../../src/commands/config/snapshot-file.ts';
import { reclaim } from '../../../src/commands/reclaim.ts';
import { assessSaved } from '../../../src/commands/saved/assess.ts';
import { redact as redactFrom } from '../../../src/evidence/redact.ts';
import { sources } from '../../builders/sources.ts';
import { scratchFile, scratchFolder } from '../scratch-folder.ts';

const redact = (snapshot) => redactFrom(snapshot, sources);

const text = readFileSync(new URL('../../formats/snapshot-v1.json', import.meta.url), 'utf8');
const HOUR = 3_600_000;

function changed(change = (content) => content) {
  const content = JSON.parse(text);
  change(content);
  return scratchFile('snapshot.json', JSON.stringify(content));
}
const read = async (...paths) => (await assessSaved(paths, { output: 'json', minAge: 0 })).assessment;
const slots = ({ limits }) => limits.find(({ name }) => name === 'pod-slots');

it('opens a version 1 snapshot whole', async () => {
  const { kind, version, ...saved } = JSON.parse(text);
  expect([kind, version]).toEqual(['snapshot', 1]);
  expect(openSnapshot('sample', JSON.parse(text))).toEqual(saved);
  expect((await read(changed())).findings.map(({ rule }) => rule)).toEqual(
    expect.arrayContaining(['cronjob-pileup', 'memory-volume-oom-loop', 'terminated-pod-volume']),
  );
});

it('takes the lack of an inotify count in an old snapshot for a gap, which leaves no doubt', async () => {
  const { rules } = await read(changed());
  expect(rules.find(({ id }) => id === 'inotify-exhaustion').status).toBe('skipped');
});

it.each(['plain.json', 'packed.json.gz'])('saves %s for its owner alone, and reads it back', async (name) => {
  const path = `${scratchFolder()}/${name}`;
  await saveSnapshot(path, openSnapshot('sample', JSON.parse(text)), sources);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(readFileSync(path)[0] === 0x1f).toBe(name.endsWith('.gz'));
  const essence = ({ findings }) => findings.map(({ id, summary, held, remedy }) => ({ id, summary, held, remedy }));
  expect(essence(await read(path))).toEqual(essence(await read(changed())));
});

it('runs without any one part, and says what it lacked', async () => {
  for (const name of Object.keys(JSON.parse(text).parts)) {
    const { rules, snapshot } = await read(changed(({ parts }) => delete parts[name]));
    const isLacked = rules.some(({ lacks }) => lacks?.includes(name));
    expect(snapshot.sources.find((source) => source.name === name).status).toBe(isLacked ? 'failed' : 'ok');
  }
  await read(changed(({ parts }) => (parts['from-a-later-release'] = [1])));
});

it.each([
  ['resourcequotas is forbidden: User "dev" cannot list resource "resourcequotas" in API group ""', 'forbidden'],
  ['https://api.example:6443 answered 403 Forbidden', 'forbidden'],
  ['https://api.example:6443 answered 500 Internal Server Error: etcd is down', undefined],
])('takes an old failure with no code for a denial only by its words: %s', async (detail, code) => {
  const { snapshot, rules } = await read(
    changed(({ parts, sources }) => {
      delete parts.quotas;
      Object.assign(
        sources.find(({ name }) => name === 'quotas'),
        { status: 'failed', detail },
      );
    }),
  );
  expect(snapshot.sources.find(({ name }) => name === 'quotas').code).toBe(code);
  expect(rules.find(({ id }) => id === 'cronjob-pileup').faults).toEqual(code ? undefined : ['quotas']);
});

it.each([
  [undefined, true],
  ['error', false],
])('with a fault of %s in the later reading, calls a finding gone: %s', async (code, isGone) => {
  const later = changed((all) => {
    all.takenAt += HOUR;
    all.parts['leftover-mounts'] = [];
    all.sources.find(({ name }) => name === 'leftover-mounts').code = code;
  });
  const { notes } = await assessSaved([changed(), later], { output: 'json', minAge: 0 });
  expect(/Gone since then.*terminated-pod-volume/.test(notes.join())).toBe(isGone);
});

it('refuses a newer or a damaged snapshot', async () => {
  await expect(read(changed((all) => (all.version = 2)))).rejects.toThrow('version 2 snapshot');
  await expect(read(changed((all) => delete all.takenAt))).rejects.toThrow('is damaged: its takenAt');
  await expect(read(changed((all) => (all.parts.pods = {})))).rejects.toThrow('is damaged');
  await expect(read(scratchFile('cut.json', text.slice(0, 900)))).rejects.toThrow('cut short');
});

it('never acts on saved evidence', async () => {
  await expect(reclaim({ output: 'json', from: [changed()], yes: true })).rejects.toThrow('does not go with --from');
});

it('dates a limit that grows, whichever snapshot is named first', async () => {
  const earlier = changed((all) => {
    all.takenAt -= HOUR;
    all.parts.pods.loads[0].pods -= 4;
  });
  const grown = await read(changed(), earlier);
  const { used, limit, exhaustedAt, detail } = slots(grown);
  expect(Date.parse(exhaustedAt)).toBe(grown.snapshot.takenAt + ((limit - used) / 4) * HOUR);
  expect(detail).toContain('growth in 1h: +4 (+4 an hour)');
  expect(await read(earlier, changed())).toMatchObject({ limits: grown.limits });
});

it('reports growth for each finding, and no date without growth', async () => {
  const later = changed((all) => {
    all.takenAt += 2 * HOUR;
    for (const pod of all.parts['leftover-mounts']) pod.mounts[0].usedBytes += 2 ** 21;
  });
  const { findings, limits } = await read(changed(), later);
  const growthOf = (id) => findings.find(({ rule }) => rule === id).evidence.at(-1);
  expect(growthOf('terminated-pod-volume')).toMatch(/^Growth in 2h: memory \+2(\.0)? MiB \(\+1(\.0)? MiB an hour\)$/);
  expect(growthOf('cronjob-pileup')).toBe('Growth in 2h: none');
  expect(limits.filter(({ exhaustedAt }) => exhaustedAt)).toEqual([]);
});

it.each([
  ['different clusters', ({ parts }) => parts.namespaces.forEach((each) => (each.uid += 'x'))],
  ['different nodes', ({ parts }) => (parts.kubelet.nodeName = 'other')],
  ['different namespaces', ({ origin }) => (origin.namespace = 'default')],
  ['the same moment', () => {}],
])('does not compare snapshots of %s', async (cause, change) => {
  await expect(read(changed(), changed(change))).rejects.toThrow(cause);
});

it.each([
  ['message', 'admission webhook "vault.example" denied the request: the passphrase of ops is hunter2'],
  ['message', 'secret "hunter2" not found'],
  ['message', 'hunter2'],
  ['detail', 'credential plugin exited with 1: could not log in as admin/hunter2'],
  ['reason', 'a controller put hunter2 here'],
  ['keep', 'ask me first, my PIN is hunter2'],
  ['server', 'https://admin:hunter2@api.example:6443/prefix?key=hunter2'],
  ['image', 'admin:hunter2@registry.example/app'],
  ['command', 'mysql -phunter2'],
  ['aFieldOfALaterRule', 'hunter2'],
  ['constructor', ['hunter2']],
])('keeps no secret in a %s: %s', (field, value) => {
  expect(JSON.stringify(redact({ parts: { any: [{ inner: { [field]: value } }] } }))).not.toContain('hunter2');
});

it('keeps the gist of a message, and no more when it is saved again', () => {
  const snapshot = {
    parts: {},
    sources: [{ detail: 'pods "x" is forbidden: exceeded quota: team, requested: pods=1' }],
  };
  expect(redact(snapshot).sources).toEqual([{ detail: 'forbidden … exceeded quota [redacted]' }]);
  expect(redact(redact(snapshot))).toEqual(redact(snapshot));
});

it('changes nothing in a real snapshot but its messages and templates', () => {
  const snapshot = openSnapshot('sample', JSON.parse(text));
  const names = (all) => JSON.stringify(all, (key, value) => (/^(message|detail|template)$/.test(key) ? '' : value), 1);
  expect(names(redact(snapshot))).toBe(names(snapshot));
});

it('keeps only whether templates are equal, and no label that is named for a credential', () => {
  const jobs = ['aa', 'bb', 'aa'].map((template) => ({ template, labels: { app: 'web', 'api-token': 'x' } }));
  expect(redact({ parts: { jobs } }).parts.jobs).toEqual(
    ['1', '2', '1'].map((template) => ({ template, labels: { app: 'web' } })),
  );
});

it.each([
  ['every time in seconds', /(?<=At": ?)\d{13}/g, 0.001, 'takenAt'],
  ['one kind of time in seconds', /(?<=createdAt": ?)\d{13}/g, 0.001, 'createdAt'],
  ['every time in microseconds', /(?<=At": ?)\d{13}/g, 1000, 'takenAt'],
])('names the cause when a tool has put %s', (_, times, factor, field) => {
  const content = JSON.parse(text.replace(times, (time) => `${Math.floor(time * factor)}`));
  expect(() => openSnapshot('sample', content)).toThrow(`its ${field} is not in milliseconds`);
});

it('opens a snapshot in which one time is of a clock that was not set', () => {
  const content = JSON.parse(text.replace(/(?<=createdAt": ?)\d{13}/, '1700000000'));
  expect(openSnapshot('sample', content).parts).toEqual(content.parts);
});
