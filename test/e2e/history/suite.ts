// History, Events and undo, as an operator who has only the roles of docs/access.md and has just reclaimed a pile-up.
import { expect, test } from 'vitest';
import type { Lab } from '../../lab/harness.ts';
import { expectValidReport } from '../../schema.ts';

const LEASES = '/var/lib/cni/networks/lab';

export function historyTests(lab: Lab): void {
  const OPERATOR = ['--kubeconfig', '/tmp/operator'];
  const get = async (...args: string[]) => JSON.parse(await lab.kubectl('get', ...args, '-o', 'json'));
  const history = async (...flags: string[]) => (await lab.report('history', ...OPERATOR, ...flags)).report;
  const eventsOf = async (reason: string) => (await get('events', '--field-selector', `reason=${reason}`)).items;
  const undo = async (id: string, ...flags: string[]) => {
    const { status, report } = await lab.report('undo', id, ...OPERATOR, ...flags);
    expectValidReport(report);
    return { status, ...report.actions[0], notes: report.notes };
  };
  const refusal = (reason: string) => ({ status: 1, outcome: 'skipped', reason: expect.stringContaining(reason) });
  let past;
  const taken = (wanted: string) => past.filter(({ action }) => action === wanted);

  test('history says what was done, by whom and why', async () => {
    const report = await history();
    expectValidReport(report);
    past = report.actions;
    expect(report.verdict?.status).toBe('clean');
    expect(new Set(past.map(({ by }) => by))).toEqual(new Set(['operator']));
    expect(taken('delete-job')[0]).toMatchObject({
      rule: 'cronjob-pileup',
      namespace: 'default',
      why: expect.stringContaining('does-not-exist'),
      freed: { jobs: 1 },
      undo: expect.stringMatching(/^bilge undo [0-9a-f]{12} --kubeconfig \/tmp\/operator --context \S+$/),
    });
    expect((await history('--node', 'node-1', '--since', '1h')).actions).toMatchObject([{ action: 'unmount' }]);
  });

  test('one Event on the CronJob tells of the whole batch, and one on the Node', async () => {
    const about = (await eventsOf('Reclaimed')).map(({ involvedObject }) => involvedObject.name);
    expect(about.sort()).toEqual(['hello', 'node-1']);
    expect(await lab.kubectl('describe', 'cronjob', 'hello')).toMatch(
      new RegExp(`operator ran suspend-cronjob .*${taken('suspend-cronjob')[0].id}.*delete-job .*others.*Why: .*exist`),
    );
    expect(await lab.kubectl('describe', 'node', 'node-1')).toMatch(/Reclaimed .*operator ran unmount .*freed 32 MiB/);
  });

  test('a Job is made again, once, and runs', async () => {
    const [{ id, target }] = taken('delete-job');
    const name = target.split('/')[1];
    expect(await undo(id, '--yes')).toMatchObject(refusal('cannot create resource "jobs"'));
    await lab.kubectl('create', 'clusterrolebinding', 'undo', '--clusterrole', 'bilge-undo', '--user', 'operator');
    await lab.until('kubectl auth can-i create jobs --as operator');
    expect(await undo(id)).toMatchObject({ status: 0, outcome: 'planned', detail: expect.stringMatching('run again') });
    expect(await lab.kubectl('get', 'job', name, '--ignore-not-found')).toBe('');

    expect(await undo(id, '--yes')).toMatchObject({ status: 0, action: 'create-job', outcome: 'done', undoes: id });
    const { metadata, spec } = await get('job', name);
    expect(metadata.ownerReferences).toMatchObject([{ kind: 'CronJob', name: 'hello' }]);
    expect(Object.values(spec.selector.matchLabels)).toEqual([metadata.uid]);
    await lab.until(`kubectl get pods -l batch.kubernetes.io/controller-uid=${metadata.uid} | grep ${name}`);
    expect(await lab.kubectl('describe', 'job', name)).toMatch(`to undo action ${id}`);
    await lab.kubectl('delete', 'job', name);
    expect(await undo(id, '--yes')).toMatchObject(refusal('already been undone'));
  });

  test('a CronJob is resumed only while it is as bilge left it, with or without the right to Events', async () => {
    const [{ id }] = taken('suspend-cronjob');
    await lab.kubectl('annotate', 'namespace', 'default', 'kubebilge.dev/keep=true');
    expect(await undo(id, '--yes')).toMatchObject(refusal('kubebilge.dev/keep'));
    await lab.sh('kubectl annotate namespace default kubebilge.dev/keep-; kubectl label cronjob hello team=a');
    expect(await undo(id)).toMatchObject(refusal('has changed since'));
    await lab.sh(`kubectl label cronjob hello team-
      kubectl get clusterrole bilge-reclaim -o json | jq 'del(.rules[] | select(.resources == ["events"]))' | kubectl replace -f -`);
    await lab.until('! kubectl auth can-i create events --as operator');

    const { notes, ...step } = await undo(id, '--yes');
    expect(step).toMatchObject({ status: 0, action: 'resume-cronjob', outcome: 'done' });
    expect(notes.join()).toMatch(/1 Event could not be recorded: .*forbidden/);
    const { metadata, spec } = await get('cronjob', 'hello');
    expect([spec.suspend, metadata.annotations?.['kubebilge.dev/suspended']]).toEqual([false, undefined]);
    expect((await history()).actions.find((each) => each.id === id)).toMatchObject({ undoneBy: step.id });
  });

  test('what cannot be undone says so', async () => {
    expect(await undo(taken('unmount')[0].id, '--yes')).toMatchObject(refusal('cannot be put back'));
    await lab.kubectl('delete', 'cronjob', 'hello');
    expect(await undo(taken('delete-job')[1].id, '--yes')).toMatchObject(refusal('CronJob default/hello has gone'));
    expect(await lab.bilge('undo', '0123456789ab')).toMatchObject({
      status: 2,
      stderr: expect.stringMatching('no action'),
    });
  });

  test('a lease is put back, unless its address has been leased since', async () => {
    const [path, text] = [`${LEASES}/10.88.0.240`, `${'a'.repeat(64)}\r\neth0`];
    await lab.sh(`printf '${text}' >${path}; touch -d '1 hour ago' ${path}`);
    const { report } = await lab.report('reclaim', '--yes', '--rule', 'leaked-ip-leases', ...OPERATOR);
    const [{ id = '' }] = report.actions;
    await lab.sh(`test ! -e ${path}; echo other >${path}`);
    expect(await undo(id, '--yes')).toMatchObject(refusal('leased since'));
    await lab.sh(`grep -x other ${path}; rm ${path}`);
    expect(await undo(id, '--yes')).toMatchObject({ status: 0, action: 'restore-address', node: 'node-1' });
    expect(await lab.sh(`cat ${path}`)).toBe(text);
  });
}
