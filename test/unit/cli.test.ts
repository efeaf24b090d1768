import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { build } from '../../scripts/build.mjs';
import { ACTION_NAMES } from '../../src/engine/actions.ts';
import { rules } from '../../src/leaks/index.ts';
import { run } from '../lab/process.ts';
import { expectValidReport } from '../schema.ts';

let folder;
beforeAll(async () => {
  folder = await mkdtemp(`${tmpdir()}/bilge-cli-`);
  await build(folder);
});
afterAll(() => rm(folder, { recursive: true }));

/** With no credentials, so that nothing here can reach a cluster. */
const bilge = (...args) => run([process.execPath, `${folder}/bilge.js`, ...args], { env: { HOME: folder } });

it.each([
  [['scan', '--scope', 'cluster'], 'no Kubernetes credentials'],
  [['scan', '--min-age', '10'], 'Write a duration'],
  [['scan', '--rule', 'cronjob'], 'there is no rule named cronjob'],
  [['scan', '--rule', 'cronjob-pielup'], 'did you mean cronjob-pileup?'],
  [['explain', 'zombie'], 'did you mean zombie-processes?'],
  [['lint', '-', '--skip-rule', 'job-without-tll'], 'did you mean job-without-ttl?'],
  [['scan', '--rule', 'xyzzy'], 'the rules are '],
  [['--context', 'prod', 'recliam'], 'Did you mean reclaim?'],
  [['--contxt', 'prod', 'scan'], 'Did you mean --context?'],
  [['--yes', 'scan'], "unknown option '--yes'"],
  [['--context', 'reclaim'], 'Usage: bilge'],
  [['scan', '--as', ''], 'It is empty'],
  [['scan', '--as', 'a\nb'], 'control character'],
  [['scan', '-n', 'a,'], 'It is empty'],
  [['scan', '-n', 'a', '--namespace-selector', 'team=a'], 'cannot be used with'],
  [['scan', '--namespace-selector', 'a b'], 'not a label selector'],
  [['scan', '--demo', '--namespace-selector', 'team=a'], 'name them with -n'],
  [['scan', '--demo', '-n', 'default', '-n', 'defualt'], 'there is no namespace defualt'],
  [['scan', '-n', ''], 'It is empty'],
  [['scan', '-n', 'a', '-A'], 'cannot be used with'],
  [['scan', '-l', 'a b'], 'not a label selector'],
  [['scan', '--finding', 'hello'], "not a finding's id"],
  [['scan', '--config', '/no/such.yaml'], '/no/such.yaml'],
  [['history', '--since', 'yesterday'], 'Write a duration'],
  [['history', '--rule', 'cronjob'], 'there is no rule named cronjob'],
  [['undo', '0123456789'], 'twelve hex digits'],
  [['controller', '--notify-format', 'json'], 'need --notify-url-file'],
  [['scan', '--yes'], "unknown option '--yes'"],
  [['reclaim', '--demo'], "unknown option '--demo'"],
  [['reclaim', '--allow', 'manual'], 'Choose from disruptive'],
  [['reclaim', '--max-actions', '0'], '1 or more'],
  [['reclaim', '--save-plan', 'p.json', '--yes'], 'only writes a plan'],
  [['relieve', '--scope', 'cluster'], 'Allowed choices are node'],
  [['relieve', '--target', 'disk>5%'], 'disk'],
  [['why', 'cpu'], 'disk, inodes, memory, pids, files, inotify, conntrack, mounts, database'],
  [['why', '--demo', '--watch', '1m'], 'give --from two snapshots'],
  [['why', 'database', '--node', 'a'], "the cluster's, and no node's"],
  [['explain', '../README'], 'there is no rule named'],
  [[], 'Usage: bilge'],
])('%j exits 2 and names the cause', async (args, cause) => {
  const { status, stdout, stderr } = await bilge(...args);
  expect({ status, stdout }).toEqual({ status: 2, stdout: '' });
  expect(stderr).toContain(cause);
  expect(stderr).not.toMatch(/\n\s+at /);
});

it.skipIf(process.platform !== 'linux').each([
  ['a pipe by its descriptor', 'bilge --config <(echo "rules: 7")', 'rules'],
  ['a named pipe whose writer comes late', '(sleep 1; echo "rules: 7" >fifo) & bilge --config fifo', 'rules'],
  ['/dev/stdin', 'echo "rules: 7" | bilge --config /dev/stdin', 'rules'],
  ['a named pipe with no writer', 'bilge --config fifo --timeout 1s', 'fifo: the run reached its --timeout of 1s'],
  ['an open standard input', 'bilge --from - --timeout 1s <>fifo', 'input: the run reached its --timeout of 1s'],
])('reads %s, or gives up at --timeout', async (_, script, cause) => {
  const start = `cd "$(mktemp -dp ${folder})"; mkfifo fifo; bilge() { "$0" ${folder}/bilge.js scan "$@"; }`;
  const result = await run(['bash', '-c', `${start}; ${script}`, process.execPath], { env: { HOME: folder } });
  expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining(cause) });
});

it.each(['reclaim', 'relieve', 'agent', 'controller'])('lists the actions in the help of %s', async (command) => {
  for (const args of [
    [command, '--help'],
    ['help', command],
  ])
    expect((await bilge(...args)).stdout.replace(/\s+/g, ' ')).toContain(['disruptive', ...ACTION_NAMES].join(', '));
});

it('exits 2 if its command is left waiting with nothing to wake it', async () => {
  await writeFile(`${folder}/strand.cjs`, "require('node:fs/promises').stat = () => new Promise(() => {});");
  const command = [
    process.execPath,
    '--require',
    `${folder}/strand.cjs`,
    `${folder}/bilge.js`,
    'lint',
    'test/manifests',
  ];
  expect(await run(command, { env: { HOME: folder } })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('the command ended unfinished'),
  });
});

it('runs the same without its code cache', async () => {
  const args = ['explain', 'cronjob-pileup'];
  expect(await readdir(`${folder}/code-cache/${process.version}-${process.arch}`)).toContain('main.js.bin');
  const uncached = await run([process.execPath, '--no-deprecation', `${folder}/bilge.js`, ...args]);
  expect(uncached).toMatchObject({ status: 0, stdout: (await bilge(...args)).stdout });
});

it.each([
  [['--version'], /^src\/(leaks|platform)\//],
  [['lint', 'test/manifests/flawed.yaml'], /^src\/(leaks|platform\/(linux|cri|systemd))\//],
  [['scan', '--demo'], /^src\/platform\/(linux|cri|systemd)\/|\.action\.ts$/],
])('%j loads no code that it has no use for', async (args, needless) => {
  const coverage = await mkdtemp(`${folder}/coverage-`);
  await run([process.execPath, `${folder}/bilge.js`, ...args], { env: { HOME: folder, NODE_V8_COVERAGE: coverage } });
  const sources = [];
  for (const name of await readdir(coverage)) {
    for (const { url } of JSON.parse(await readFile(`${coverage}/${name}`, 'utf8')).result) {
      // The build heads each chunk with the paths of its sources.
      const [chunk] = /\b(main|chunk-\w+)\.js$/.exec(url) ?? [];
      if (chunk) sources.push(...((await readFile(`${folder}/${chunk}`, 'utf8')).match(/(?<=^\/\/ )src\/.*/gm) ?? []));
    }
  }
  expect(sources).toContain('src/cli/bilge.ts');
  expect(sources.filter((path) => needless.test(path))).toEqual([]);
});

it.each([
  [['-o', 'json', '--demo', '-n', 'default', 'scan']],
  [['-ojson', '--namespace=default', 'scan', '--demo']],
  [['--verbose', '--context', 'reclaim', '-n', 'default', 'scan', '-o', 'json', '--demo']],
])('takes flags before the command: %j', async (args) => {
  const { stdout } = await bilge(...args);
  expect(JSON.parse(stdout)).toMatchObject({ command: 'scan', coverage: { namespace: 'default' } });
});

it('carries --as into every command that it prints', async () => {
  const { stdout } = await bilge('scan', '--demo', '-o', 'json', '--as', 'jo', '--as-group', 'cn=ops, dc=example');
  const commands = stdout.match(/(?<=["`])(?:kubectl|bilge) [^"`]*(?=`|",?$)/gm).filter((each) => each.includes(' -'));
  expect(new Set(commands.map((each) => each.split(' ')[0]))).toEqual(new Set(['bilge', 'kubectl']));
  expect(commands.filter((each) => !each.includes(" --as jo --as-group 'cn=ops, dc=example'"))).toEqual([]);
});

it.each(rules)('explains $id', async ({ id }) => {
  expect(await bilge('explain', id)).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(new RegExp(`^# ${id}\n`)),
  });
});

it('accounts for the disk in the recording, as the README shows it', async () => {
  const { status, stdout } = await bilge('why', '--demo');
  const [, shown] = /\$ bilge why --demo\n(.*?)\n```/s.exec(await readFile('README.md', 'utf8'));
  expect([status, stdout.split('\n')]).toEqual([0, expect.arrayContaining(shown.split('\n'))]);
});

it('runs the real rules over the recording, and labels it', async () => {
  const { status, stdout } = await bilge('scan', '--demo', '-o', 'json');
  const report = JSON.parse(stdout);
  expectValidReport(report);
  expect([status, report.recording]).toEqual([1, expect.stringContaining('test cluster')]);
  expect(report.findings.map(({ rule }) => rule)).toEqual(
    expect.arrayContaining(['cronjob-pileup', 'memory-volume-oom-loop', 'terminated-pod-volume']),
  );
  const slots = report.limits.find(({ name }) => name === 'pod-slots');
  expect(report.findings.find(({ id }) => id === slots.drivenBy).rule).toBe('cronjob-pileup');
  expect(report.coverage.rules.filter((rule) => rule.status === 'blind')).toEqual([]);
  expect((await bilge('scan', '--demo', '--min-age', '1h', '--skip-rule', 'cronjob-pileup')).status).toBe(0);
});
