import { beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { describeLab } from '../lab/harness.ts';
import { NOT_DUE } from '../lab/schedule.mjs';
import { describeHabits } from './habits.ts';
import { ANY_AGE, outcomesOf, untilAllRunsAreStuck } from './node-state.ts';

describeLab('at the keyboard', (lab) => {
  const CLUSTER = ['--scope', 'cluster', ...ANY_AGE];
  const jobs = async () => (await lab.kubectl('get', 'jobs', '-o', 'name')).trim().split('\n').length;

  /** A kubeconfig for a service account that has these rights in the default namespace alone. */
  async function credentials(name, resources) {
    await lab.sh(`kubectl create serviceaccount ${name}
      kubectl create role ${name} --verb get,list,delete --resource ${resources}
      kubectl create rolebinding ${name} --role ${name} --serviceaccount default:${name}
      sed "s/token: [0-9a-f]*/token: $(kubectl create token ${name})/" $KUBECONFIG >/tmp/${name}`);
    await lab.until(`kubectl --kubeconfig /tmp/${name} get jobs`);
    return ['--kubeconfig', `/tmp/${name}`];
  }

  beforeAll(async () => {
    await lab.fault('cronjob-pileup');
    await lab.kubectl(
      'patch',
      'cronjob',
      'hello',
      '-p',
      JSON.stringify({ metadata: { labels: { team: 'a' } }, spec: { schedule: NOT_DUE } }),
    );
    await untilAllRunsAreStuck(lab);
  });

  it('prints the same findings as JSON and as YAML, and as a kubectl plugin', async () => {
    const { report } = await lab.report('scan', ...CLUSTER);
    const yaml = parse((await lab.run(['kubectl', 'bilge', 'scan', '-o', 'yaml', ...CLUSTER])).stdout);
    expect(yaml.findings.map(({ id, held }) => ({ id, held }))).toEqual([
      { id: report.findings[0].id, held: report.findings[0].held },
    ]);
    expect(report.coverage.nodes).toEqual({ inspected: 0, total: 1 });
  });

  it('shows progress and colour on a terminal alone, and no colour under NO_COLOR', async () => {
    const onTerminal = async (env) =>
      (
        await lab.run(['script', '-qc', `stty cols 100; bilge scan ${CLUSTER.join(' ')}`, '/dev/null'], {
          env: { TERM: 'xterm', ...env },
        })
      ).stdout;
    const colour = new RegExp(`${'\x1b'}\\[[0-9;]*m`);
    expect(await onTerminal({})).toSatisfy((text) => colour.test(text) && text.includes('Reading the cluster'));
    expect(await onTerminal({ NO_COLOR: '1' })).not.toMatch(colour);
    expect(await lab.bilge('scan', ...CLUSTER)).toMatchObject({
      stderr: '',
      stdout: expect.not.stringContaining('\x1b'),
    });
  });

  it('narrows by label, namespace, config and --fail-on', async () => {
    await lab.sh(`echo 'exclude: [{name: hel*}]' >/tmp/exclude.yaml`);
    const found = async (...flags) => {
      const { status, report } = await lab.report('scan', ...CLUSTER, ...flags);
      return [status, report.findings.length];
    };
    expect(await found('-l', 'team=a', '--fail-on', 'info')).toEqual([1, 1]);
    expect(await found('-l', 'team=b')).toEqual([0, 0]);
    expect(await found('-n', 'kube-system')).toEqual([0, 0]);
    expect(await found('--config', '/tmp/exclude.yaml')).toEqual([0, 0]);
    expect((await lab.report('reclaim', '--yes', '--config', '/tmp/exclude.yaml', ...CLUSTER)).report.actions).toEqual(
      [],
    );
  });

  it('gives no all-clear for a namespace that does not exist', async () => {
    expect(await lab.bilge('scan', '-n', 'defualt')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('no namespace defualt'),
    });
  });

  it('works with rights in one namespace, and says what it could not see', async () => {
    const narrow = await credentials('narrow', 'cronjobs,jobs,pods');
    const everywhere = await lab.bilge('scan', ...narrow, ...CLUSTER);
    expect(everywhere).toMatchObject({ status: 2, stdout: expect.stringMatching(/pass -n.*forbidden/s) });

    const { status, report } = await lab.report('scan', ...narrow, '-n', 'default', ...ANY_AGE);
    expect(status).toBe(1);
    expect(report.findings).toMatchObject([{ rule: 'cronjob-pileup' }]);
    expect(report.sources).toContainEqual({
      name: 'nodes',
      status: 'failed',
      code: 'forbidden',
      detail: expect.stringContaining('forbidden'),
    });
    expect(report.coverage.rules).toContainEqual({
      id: 'cronjob-pileup',
      status: 'ran',
      lacks: expect.arrayContaining(['nodes']),
    });

    const before = await jobs();
    const blind = await lab.report('reclaim', '--yes', '--allow', 'delete-job', ...narrow, '-n', 'default', ...CLUSTER);
    expect(blind.report.actions.at(-1).reason).toContain('cannot tell whether kubebilge.dev/keep');
    expect(await jobs()).toBe(before);

    const enough = await credentials('enough', 'cronjobs,jobs,pods,namespaces');
    const done = await lab.report(
      'reclaim',
      '--yes',
      '--max-actions',
      '1',
      '--allow',
      'delete-job',
      ...enough,
      '-n',
      'default',
      ...CLUSTER,
    );
    expect(outcomesOf(done.report)).toContain('delete-job done');
  });

  it('ends at --timeout when the API server does not answer', async () => {
    const { status, stdout } = await lab.run([
      'sh',
      '-c',
      'systemctl kill -s STOP kube-apiserver; bilge scan --timeout 1s; s=$?; systemctl kill -s CONT kube-apiserver; exit $s',
    ]);
    expect([status, stdout]).toEqual([2, expect.stringContaining('--timeout of 1s')]);
  });

  it.each(['INT', 'KILL'])('after SIG%s in the middle of a plan, leaves a true record', async (signal) => {
    const before = await jobs();
    await lab.sh(`printf 'actionsPerSecond: 0.01\\njournalFolder: /tmp/${signal}' >/tmp/slow.yaml
      bilge reclaim --yes --config /tmp/slow.yaml -o json ${CLUSTER.join(' ')} >/tmp/out.json &
      until grep -rqs '"event":"after"' /tmp/${signal}; do kill -0 $!; sleep 0.1; done
      kill -${signal} $!; wait $! || true`);
    expect(await jobs()).toBe(before - 1);
    if (signal === 'KILL') return;
    const report = JSON.parse(await lab.sh('cat /tmp/out.json'));
    expect(outcomesOf(report).slice(1, 3)).toEqual(['delete-job done', 'delete-job skipped']);
    expect(report.notes.join()).toContain('interrupted');
  });

  it('finishes the job with the command that the finding prints', async () => {
    const { report } = await lab.report('scan', ...CLUSTER);
    // The CronJob stays a finding until its cause is fixed.
    await lab.sh(`${report.findings[0].remedy.command} || test $? = 1`);
    expect(await jobs()).toBe(1);
  });

  describeHabits(lab);
});
