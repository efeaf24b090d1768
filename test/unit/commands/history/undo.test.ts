import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { planCreateJob, prepareCreateJob } from '../../../../src/actions/objects/create-job.ts';
import { stateOnceSuspended, SUSPENDED_ANNOTATION } from '../../../../src/leaks/cronjob-pileup/suspension.ts';
import { ApiError } from '../../../../src/platform/kube/api.ts';
import { ago, changed, keep, object } from '../../../builders/cluster.ts';
import { carryOut } from '../../../builders/collected-cluster.ts';
import { cordonedNode, NOT_BILGES } from '../../../builders/cordon.ts';
import { cronJob, run } from '../../../builders/cronjob.ts';
import { HERE, ID, linesOf, Scene, step } from './scene.ts';

const refused = (reason: string) => ({ outcome: 'skipped', reason: expect.stringContaining(reason) });

describe('a suspension', () => {
  const SUSPEND = step('suspend-cronjob', 'CronJob default/hello');
  const before = cronJob({ metadata: { generation: 1 } });
  const marked = (id: string) => ({
    [SUSPENDED_ANNOTATION]: JSON.stringify({ id, state: stateOnceSuspended(before.metadata) }),
  });
  const suspended = cronJob({ metadata: { generation: 2, annotations: marked(ID) }, spec: { suspend: true } });
  const fromJournal = (scene: Scene) => scene.journal(linesOf(SUSPEND, {}, before));
  const fromController = (scene: Scene) => scene.publish(undefined, [{ ...SUSPEND, id: ID }]);

  describe.each([fromJournal, fromController])('known %o', (record) => {
    test.each([
      [{ status: { lastScheduleTime: ago(1) } }, { action: 'resume-cronjob', outcome: 'planned' }],
      [{ spec: { suspend: false } }, refused('already been resumed')],
      [{ metadata: { generation: 4 } }, refused('has changed since')],
      [{ metadata: { labels: { team: 'a' } } }, refused('has changed since')],
      [{ metadata: { annotations: { ...marked(ID), ...keep('true').metadata.annotations } } }, refused('keep')],
    ])('after %j', async (changes, expected) => {
      const scene = new Scene(changed(suspended, changes));
      record(scene);
      expect([await scene.undo(), scene.cluster.sent]).toMatchObject([expected, []]);
    });
  });

  test('is known by a mark of version 1, and not once its CronJob has gone', async () => {
    const mark = readFileSync(new URL('../../../formats/suspension-v1.json', import.meta.url), 'utf8');
    const metadata = { labels: { team: 'a' }, annotations: { [SUSPENDED_ANNOTATION]: mark } };
    const scene = new Scene(changed(suspended, { metadata }));
    fromController(scene);
    expect(await scene.undo()).toMatchObject({ outcome: 'planned' });
    const emptied = new Scene();
    fromJournal(emptied);
    expect(await emptied.undo()).toMatchObject(refused('no longer exists'));
  });

  test("is not undone on the controller's word alone, nor ever on a node's", async () => {
    const unmarked = new Scene(changed(suspended, { metadata: { annotations: marked('bbbbbbbbbbbb') } }));
    fromController(unmarked);
    expect(await unmarked.undo()).toMatchObject(refused('does not name this action'));
    const scene = new Scene(suspended);
    scene.publish('node-1', [{ ...SUSPEND, id: ID }]);
    expect(await scene.undo()).toMatchObject(refused("on a report's word"));
  });

  test.each([
    ['in another cluster', (lines) => (lines[0].stamp.cluster = { ...HERE, uid: 'other' })],
    ['not known to have changed', (lines) => lines.pop()],
    ['changed nothing', (lines) => (lines[1].outcome.outcome = 'skipped')],
    ['does not have the body', (lines) => delete lines[0].record],
    ['itself an undo', (lines) => (lines[0].stamp.undoes = 'bbbbbbbbbbbb')],
    ['already been undone', (lines) => lines.push(...linesOf(SUSPEND, { id: 'bbbbbbbbbbbb', undoes: ID }))],
  ])('is refused: %s', async (reason, edit) => {
    const [scene, lines] = [new Scene(suspended), linesOf(SUSPEND, {}, before)];
    edit(lines);
    scene.journal(lines);
    expect(await scene.undo()).toMatchObject(refused(reason));
  });

  test('is out of reach where the config excludes it, and of a run with --node', async () => {
    const scene = new Scene(suspended);
    fromJournal(scene);
    expect(await scene.undo(ID, {}, { exclude: [{ namespace: 'default' }] })).toMatchObject(refused('config excludes'));
    expect(await scene.undo(ID, { caller: {} })).toMatchObject(refused('leave out --node'));
  });
});

describe('a deleted Job', () => {
  const [plain, pod] = run(5);
  const job = changed(plain, {
    metadata: { finalizers: ['a'], labels: { 'controller-uid': 'old', team: 'a' } },
    spec: { selector: { matchLabels: { 'batch.kubernetes.io/controller-uid': 'old' } } },
  });
  const ownerless = changed(job, { metadata: { ownerReferences: undefined } });
  const busy = { status: { active: [{}] } };

  async function undone(objects, body = job, stamp: object | null = {}, edit?: (scene: Scene) => unknown) {
    const scene = new Scene(objects);
    scene.journal(linesOf(step('delete-job', 'Job default/x'), stamp, { items: [body, pod] }));
    edit?.(scene);
    return scene.undo((await scene.history()).actions[0].id);
  }

  test.each([
    ['beside other runs', [cronJob(busy)], job, {}],
    ['with no owner', [], ownerless, {}],
    ["by its owner's UID, where the journal names no cluster", [cronJob()], job, null],
    ['by its node, where the journal names no cluster', [object('Node', 'node-1')], ownerless, null],
  ])('is planned %s, and said to run again', async (_, objects, body, stamp) => {
    expect(await undone(objects, body, stamp)).toMatchObject({
      outcome: 'planned',
      detail: expect.stringMatching('run again'),
    });
  });

  const young = { metadata: { creationTimestamp: ago(1) } };
  const ofWorkflow = { ownerReferences: [{ apiVersion: 'example.com/v1', kind: 'Checkpoint', name: 'w', uid: 'w' }] };
  test.each([
    ['has not gone yet', [cronJob(), job]],
    ['made since', [cronJob(), changed(job, { metadata: { uid: 'new' } })]],
    ['has gone since', []],
    ['has gone since', [cronJob({ metadata: { uid: 'new' } })]],
    ['has gone since', [cronJob({ metadata: { deletionTimestamp: ago(1) } })]],
    ['allows no second one', [cronJob({ ...busy, spec: { concurrencyPolicy: 'Forbid' } })]],
    ['keep', [cronJob(keep('true'))]],
    ['could run twice', [cronJob(), pod]],
    ['should make it', [], changed(job, { metadata: ofWorkflow })],
    ...[
      { apiVersion: 'batch/v1', kind: 'Job' },
      { apiVersion: 'other.example/v1', kind: 'CronJob' },
    ].map((type) => {
      const ownerReferences = [{ ...type, name: 'owner', uid: 'owner' }];
      return ['should make it', [], changed(job, { metadata: { ownerReferences } })];
    }),
    ['whole body', [cronJob()], { metadata: job.metadata }],
    ['whole body', [cronJob()], { spec: job.spec }],
    ['in this cluster', [], ownerless, null],
    ['in this cluster', [object('Node', 'node-1', young)], ownerless, null],
    ['made again since', [], ownerless, {}, ({ cluster }) => cluster.change('default', young)],
    ['namespace no longer exists', [], ownerless, {}, ({ cluster }) => cluster.objects.shift()],
    ...[
      ['name is taken', 409],
      ['refused it: no', 403],
    ].map(([reason, status]) => {
      const deny = (): never => {
        throw new ApiError('no', status);
      };
      return [reason, [], ownerless, {}, ({ cluster }) => (cluster.admit = deny)];
    }),
  ])('is refused: %s', async (reason, ...world) => {
    expect(await undone(...world)).toMatchObject(refused(reason));
  });

  test("is never made on the controller's word", async () => {
    const scene = new Scene(cronJob());
    scene.publish(undefined, [{ ...step('delete-job', 'Job default/x'), id: ID, record: job }]);
    expect(await scene.undo()).toMatchObject(refused("on a report's word"));
  });

  test('is refused if its name is taken after the dry run', async () => {
    const { cluster } = new Scene(cronJob());
    cluster.rejection = new ApiError('exists', 409);
    const preparing = prepareCreateJob(planCreateJob({ record: job }), cluster.environment());
    expect(await carryOut(preparing)).toEqual({ refused: 'its name is taken' });
  });

  test.each([false, true])('comes back as a person would write it (manualSelector: %s)', async (manualSelector) => {
    const { cluster } = new Scene(cronJob());
    const sent = [];
    cluster.send = async (_method, _path, body) => (sent.push(JSON.parse(JSON.stringify(body))), { metadata: {} });
    const planned = planCreateJob({ record: changed(job, { spec: { manualSelector } }) });
    await carryOut(prepareCreateJob(planned, cluster.environment()));
    const { metadata, spec, status } = sent.at(-1);
    expect([Object.keys(metadata), status]).toEqual([['namespace', 'name', 'labels', 'ownerReferences'], undefined]);
    expect([metadata.labels.team, spec.template.spec]).toEqual(['a', job.spec.template.spec]);
    expect(JSON.stringify(sent.at(-1)).match(/controller-uid/g)?.length).toBe(manualSelector ? 3 : undefined);
  });
});

describe("an eviction's cordon", () => {
  const EVICT = step('evict-pod', 'Pod default/web', { id: ID, rule: 'relieve' });

  test.each([
    ["it is bilge's", cordonedNode(), { action: 'uncordon', target: 'Node node-1', outcome: 'planned' }],
    ['it is a later one', cordonedNode({ since: ago(20) }), refused('a later one')],
    ['its run may still need it', cordonedNode({ heldUntil: ago(-1) }), refused('may still be going')],
    ['it is on another node', cordonedNode({}, undefined, 'node-2'), refused('no cordon that bilge set')],
    ...NOT_BILGES.map(([name, node]) => [name, node, refused('no cordon that bilge set')]),
  ])('that an agent reports, when %s', async (_, node, expected) => {
    const scene = new Scene(node);
    scene.cluster.pages['/api/v1'] = { resources: [{ kind: 'Node', name: 'nodes' }] };
    scene.publish('node-1', [EVICT]);
    expect(await scene.undo()).toMatchObject(expected);
  });

  test('is not lifted for an eviction that set none, nor when two nodes claim the id', async () => {
    const scene = new Scene(cordonedNode());
    scene.publish('node-1', [{ ...EVICT, rule: 'memory-volume-oom-loop' }]);
    expect(await scene.undo()).toMatchObject(refused('cannot be put back'));
    scene.publish('node-2', [EVICT]);
    await expect(scene.undo()).rejects.toThrow('several nodes claim');
  });
});

test("a lease that an agent released is left to its node's journal", async () => {
  const scene = new Scene();
  scene.publish('node-1', [step('release-address', '/etc/cron.d/x', { id: ID })]);
  expect(await scene.undo()).toMatchObject(refused(`\`bilge undo ${ID} --context prod --node node-1\``));
  scene.publish('node-2', [step('release-address', '/leases/10.0.0.2')]);
  expect((await scene.history({ node: 'node-2' })).actions[0].whyNoUndo).toMatch('without an id');
  await expect(scene.undo('bbbbbbbbbbbb')).rejects.toThrow('there is no action bbbbbbbbbbbb');
});
