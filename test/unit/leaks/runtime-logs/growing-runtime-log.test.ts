import { linkSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { growingRuntimeLog } from '../../../../src/leaks/runtime-logs/index.ts';
import { readRuntimeLogs } from '../../../../src/leaks/runtime-logs/read.ts';
import { prepareTrimRuntimeLog } from '../../../../src/leaks/runtime-logs/trim-runtime-log.action.ts';
import { runtimeLogOperations } from '../../../../src/leaks/runtime-logs/worker.ts';
import { runtimeLogWriteOperations } from '../../../../src/leaks/runtime-logs/write-log.ts';
import { actionContext, attempt } from '../../../builders/host.ts';
import { assessParts, HOUR, MiB, nodeParts, nodePod, NOW, sandbox, UID } from '../../../builders/node.ts';
import { tree } from '../stand-ins.ts';

const LOG = '/io.containerd.runtime.v2.task/k8s.io/c1/log.json';
const RUNC = (program) => `exec failed: exec: ${JSON.stringify(program)}: stat ${program}: no such file or directory`;
const CRUN = (program) => `executable file \`${program}\` not found in $PATH`;

/** One every ten seconds, until `end`. */
const lines = (msg, count, end = NOW) =>
  Array.from({ length: count }, (_, index) => new Date(end - (count - index) * 10_000).toISOString())
    .map((time) => `${JSON.stringify({ level: 'error', msg, time })}\n`)
    .join('');

function nodeWith(text, { program = '/check', createdAt = NOW - HOUR, usedBytes = 10 * MiB, ...more } = {}) {
  const folder = tree({ [LOG]: text });
  const probes = { livenessProbe: { exec: { command: [program] } }, readinessProbe: { exec: { command: ['true'] } } };
  const pod = { metadata: { uid: UID }, spec: { containers: [{ name: 'app', ...probes }] } };
  const runtime = {
    sandboxes: [sandbox()],
    containers: [{ id: 'c1', sandboxId: 's1', podUid: UID, name: 'app', state: 'running', createdAt }],
  };
  const space = { usedBytes, bytes: 100 * MiB, isInMemory: true };
  const world = {
    ...runtime,
    parts: { ...runtime, pods: [nodePod('Running')] },
    api: { list: async (_path, _options, trim) => [trim(pod)] },
    channel: () => ({ info: { config: JSON.stringify({ stateDir: `${folder}/io.containerd.grpc.v1.cri` }) } }),
    reads: {
      ...runtimeLogOperations,
      surveyRuntimeLogs: (path) => ({ ...runtimeLogOperations.surveyRuntimeLogs(path), ...space }),
    },
    writes: runtimeLogWriteOperations,
    ...more,
  };
  return { world, path: folder + LOG };
}

async function judge(text, options?) {
  const { context } = actionContext(nodeWith(text, options).world);
  const { parts } = context.snapshot;
  return assessParts(growingRuntimeLog, { ...parts, 'runtime-logs': await readRuntimeLogs(context, parts) });
}

test.each([RUNC, CRUN])('names the pod, the container and the probe, and dates a full /run', async (message) => {
  const { findings, limits } = await judge(lines(message('/check'), 20), { usedBytes: 80 * MiB });
  expect(findings).toMatchObject([
    {
      severity: 'warning',
      subject: { kind: 'Pod', name: 'web' },
      cause: expect.stringMatching(/^the livenessProbe of container app cannot/),
      remedy: { steps: [] },
    },
  ]);
  const perHour = lines(message('/check'), 1).length * 360;
  expect((Date.parse(limits[0].exhaustedAt) - NOW) / HOUR).toBeCloseTo((20 * MiB) / perHour, 1);
});

test.each([RUNC, CRUN])('quotes no argument of a command that was written as one string', async (message) => {
  const program = 'redis-cli -a hunter2 ping';
  const { findings, snapshot } = await judge(lines(message(program), 20), { program });
  expect(findings[0].evidence[1]).toContain("redis-cli every 10s, with its arguments as part of the program's name");
  expect(JSON.stringify([findings, snapshot])).not.toContain('hunter2');
});

test.each(['PGPASSWORD=hunter2', 'PGPASSWORD=hunter2 psql -l', 'redis://:hunter2@localhost'])(
  'quotes no password that stands where the program should: %s',
  async (program) => {
    const { findings, snapshot } = await judge(lines(RUNC(program), 20), { program });
    expect(findings[0].evidence[1]).toMatch(/^livenessProbe runs (PGPASSWORD=|redis:) every 10s/);
    expect(JSON.stringify([findings, snapshot])).not.toContain('hunter2');
  },
);

test.each([
  ['a probe that failed for a while', lines(RUNC('/check'), 50, NOW - HOUR / 2), {}],
  ['a probe that has failed a few times', lines(RUNC('/check'), 4), {}],
  ["someone's tries to exec a shell", lines(RUNC('bash'), 20), {}],
  ['a container that has just started', lines(RUNC('/check'), 20), { createdAt: NOW - 200_000 }],
  ['a /run that something else has filled', '', { usedBytes: 100 * MiB }],
])('%s is no leak', async (_, text, options) => {
  expect((await judge(text, options)).findings).toEqual([]);
});

test('a large log is reported whatever wrote it, and blames no probe that it does not name', async () => {
  const { findings } = await judge(lines('signal: killed', 1).repeat(70_000));
  expect(findings).toMatchObject([
    { cause: expect.stringMatching(/^the runtime logs/), remedy: { steps: [{ risk: 'safe' }] } },
  ]);
});

test('on a full /run, a smaller log that can no longer grow is critical', async () => {
  const { findings } = await judge(`${lines(RUNC('/check'), 2000, NOW - HOUR)}{"level":"e`, { usedBytes: 100 * MiB });
  expect(findings).toMatchObject([
    {
      severity: 'critical',
      cause: expect.stringContaining('livenessProbe'),
      outlook: expect.stringContaining('is full'),
    },
  ]);
});

test('is idle under CRI-O, and does not run on a snapshot that lacks its source', async () => {
  await expect(judge('', { runtimeName: 'cri-o' })).rejects.toThrow('not containerd');
  const sources = [{ name: 'runtime-logs', status: 'failed', code: 'unavailable' }];
  expect(assessParts(growingRuntimeLog, nodeParts(), {}, sources).rules).toMatchObject([{ status: 'skipped' }]);
});

describe('trim-runtime-log', () => {
  const TEXT = lines(RUNC('/check'), 2000);
  const stepOn = (path) => ({ identity: `${path}@${statSync(path).ino}` });

  test('keeps the last whole lines, and measures the rest', async () => {
    const { world, path } = nodeWith(`${TEXT}{"level":"e`);
    const { freed } = await (await attempt(prepareTrimRuntimeLog, stepOn(path), world)).measure();
    const left = readFileSync(path, 'utf8');
    expect([TEXT.endsWith(`\n${left}`), left.length > 15_000]).toEqual([true, true]);
    expect(freed).toEqual({ memoryBytes: TEXT.length + 11 - left.length });
  });

  test('refuses another file of that name, and one whose container has gone', async () => {
    const { world, path } = nodeWith(TEXT);
    const refusal = { refused: expect.stringContaining('has gone'), changes: [] };
    expect(await attempt(prepareTrimRuntimeLog, { identity: `${path}@1` }, world)).toEqual(refusal);
    expect(await attempt(prepareTrimRuntimeLog, stepOn(path), { ...world, containers: [] })).toEqual(refusal);
  });

  test('writes through no link, and to no other inode', async () => {
    const { world, path } = nodeWith(TEXT);
    const { trimRuntimeLog } = runtimeLogWriteOperations;
    symlinkSync(path, `${path}.soft`);
    expect(() => trimRuntimeLog(`${path}.soft`, String(statSync(path).ino))).toThrow('ELOOP');
    expect([trimRuntimeLog(path, '1'), trimRuntimeLog(`${path}.absent`, '1')]).toEqual([false, false]);
    linkSync(path, `${path}.hard`);
    expect(await attempt(prepareTrimRuntimeLog, stepOn(path), world)).toMatchObject({
      refused: 'it is no longer that file',
    });
    expect(readFileSync(path, 'utf8')).toBe(TEXT);
  });
});
