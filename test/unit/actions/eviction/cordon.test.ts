import { describe, expect, test } from 'vitest';
import { underCordon } from '../../../../src/actions/eviction/cordon.ts';
import { prepareUncordon } from '../../../../src/actions/eviction/uncordon.ts';
import { ApiError, DENIED } from '../../../../src/platform/kube/api.ts';
import { cordonLeft } from '../../../../src/relieve/relief.ts';
import { ago, changed, MemoryCluster, node, NOW } from '../../../builders/cluster.ts';
import { cordonedNode, MARK, NOT_BILGES } from '../../../builders/cordon.ts';

const CONFLICT = new ApiError('conflict', 409);
const LIFT = { metadata: { resourceVersion: '7', annotations: { [MARK]: null } }, spec: { unschedulable: null } };
const theirs = () => node('node-1', { spec: { unschedulable: true } });

/** Carries patches of the Node out. `faults` answer the next ones; one that `isStored` has taken effect all the same. */
class NodeCluster extends MemoryCluster {
  faults = [];

  override async send(method, path, body, { signal }) {
    signal.throwIfAborted();
    const fault = this.faults.shift();
    if (fault && !fault.isStored) throw fault;
    await super.send(method, path, body);
    this.objects = [body.spec.unschedulable ? cordonedNode(body.metadata.annotations[MARK]) : node('node-1')];
    if (fault) throw fault;
  }

  get isCordoned() {
    return this.objects[0].spec.unschedulable === true;
  }
}

describe('the cordon of an eviction', () => {
  const refuse = async () => ({ refused: 'a budget' });
  const never = () => expect.unreachable('it evicted');
  const run = (cluster, evict, more = {}) => underCordon('node-1', evict, { ...cluster.environment(), ...more });

  test('is set with its mark in one patch before the eviction, and stays after it', async () => {
    const cluster = new NodeCluster(node('node-1'));
    expect(await run(cluster, async () => void expect(cluster.isCordoned).toBe(true))).toBeUndefined();
    expect(cluster.sent).toMatchObject([
      { body: { metadata: { resourceVersion: '7' }, spec: { unschedulable: true } } },
    ]);
    expect(JSON.parse(cluster.sent[0].body.metadata.annotations[MARK])).toMatchObject({
      since: ago(0),
      heldUntil: ago(-5),
    });
  });

  test('is put back when the eviction is refused', async () => {
    const cluster = new NodeCluster(node('node-1'));
    expect(await run(cluster, refuse)).toEqual({ refused: 'a budget' });
    expect(cluster.sent[1].body).toEqual(LIFT);
  });

  test('is put back when the run is interrupted', async () => {
    const [cluster, abandon] = [new NodeCluster(node('node-1')), new AbortController()];
    const evict = async () => {
      abandon.abort(new Error('interrupted'));
      throw abandon.signal.reason;
    };
    await expect(run(cluster, evict, { signal: abandon.signal })).rejects.toThrow('interrupted');
    expect([cluster.sent.length, cluster.isCordoned]).toEqual([2, false]);
  });

  test('is put back when its own answer was lost', async () => {
    const cluster = new NodeCluster(node('node-1'));
    cluster.faults = [Object.assign(new Error('no answer'), { isStored: true })];
    await expect(run(cluster, never)).rejects.toThrow('no answer');
    expect([cluster.sent.length, cluster.isCordoned]).toEqual([2, false]);
  });

  test('fails the step when it cannot be put back', async () => {
    const cluster = new NodeCluster(node('node-1'));
    cluster.faults = [undefined, new Error('no answer')];
    await expect(run(cluster, refuse)).rejects.toThrow('node-1 may be left cordoned: no answer');
  });

  test("neither marks nor lifts someone else's", async () => {
    const cluster = new NodeCluster(theirs());
    await run(cluster, refuse);
    expect(cluster.sent).toEqual([]);
  });

  test.each([
    ['someone else', theirs()],
    ['another run', cordonedNode()],
  ])("is not put back once it is %s's", async (_, later) => {
    const cluster = new NodeCluster(node('node-1'));
    await run(cluster, () => ((cluster.objects = [later]), refuse()));
    expect([cluster.sent.length, cluster.isCordoned]).toEqual([1, true]);
  });

  test("holds an earlier eviction's for longer, and does not lift it", async () => {
    const cluster = new NodeCluster(cordonedNode());
    await run(cluster, refuse);
    const marks = cluster.sent.map(({ body }) => JSON.parse(body.metadata.annotations[MARK]));
    expect(marks).toMatchObject([{ since: ago(60), heldUntil: ago(-5) }]);
  });

  test('is tried again when the Node has changed', async () => {
    const cluster = new NodeCluster(node('node-1'));
    cluster.faults = [CONFLICT, CONFLICT];
    expect([await run(cluster, async () => undefined), cluster.isCordoned]).toEqual([undefined, true]);
  });

  test.each([
    ['a policy denies it', [new ApiError('not here', 422, [DENIED])]],
    ['the Node never stops changing', Array(6).fill(CONFLICT)],
  ])('evicts nobody when %s', async (_, faults) => {
    const cluster = new NodeCluster(node('node-1'));
    cluster.faults = faults;
    expect([await run(cluster, never), cluster.sent]).toEqual([
      { refused: expect.stringContaining('could not be cordoned') },
      [],
    ]);
  });

  test('evicts nobody when the Node has gone', async () => {
    await expect(run(new NodeCluster(), never)).rejects.toThrow('there is no Node node-1');
  });
});

describe('the report of a run', () => {
  const left = (cluster, outcome) => cordonLeft(() => cluster, 'node-1', [{ action: 'evict-pod', outcome }]);

  test.each(['done', 'failed'])('tells of the cordon after an eviction that is %s', async (outcome) => {
    const cluster = new MemoryCluster(cordonedNode());
    expect(await left(cluster, outcome)).toMatch(/stays cordoned.*kubectl --context prod uncordon node-1/);
    cluster.forbidden = ['nodes'];
    expect(await left(cluster, outcome)).toMatch(/may be left cordoned.*uncordon node-1/);
  });

  test("tells neither of someone else's, nor of one that it had no part in", async () => {
    expect(await left(new MemoryCluster(theirs()), 'done')).toBeUndefined();
    expect(await left(new MemoryCluster(cordonedNode()), 'skipped')).toBeUndefined();
  });
});

describe('uncordon', () => {
  const ref = { apiVersion: 'v1', kind: 'Node', name: 'node-1', uid: 'uid-node-1' };
  const prepare = (cluster) => prepareUncordon({ node: ref, since: NOW - 3_600_000 }, cluster.environment());

  test.each([
    ...NOT_BILGES.map(([name, body]) => [name, body, 'no cordon that bilge set']),
    ['it has gone', [], 'no longer exists'],
    ['another has its name', changed(cordonedNode(), { metadata: { uid: 'other' } }), 'taken its name'],
    ['bilge has cordoned it anew', cordonedNode({ since: ago(30) }), 'cordoned again'],
    ['a run holds the cordon', cordonedNode({ heldUntil: ago(-1) }), 'may still be going'],
  ])('refuses when %s', async (_, body, reason) => {
    const cluster = new NodeCluster(body);
    expect([await prepare(cluster), cluster.sent]).toEqual([{ refused: expect.stringContaining(reason) }, []]);
  });

  test('lifts the cordon and its mark, from the version that it read', async () => {
    const cluster = new NodeCluster(cordonedNode());
    const { measure } = await (await prepare(cluster)).perform();
    expect([cluster.sent[0].body, await measure(0)]).toEqual([LIFT, { freed: {} }]);
    cluster.objects = [theirs()];
    expect((await measure(0)).remains).toContain('cordoned it again');
  });

  test('takes a change in between as a refusal', async () => {
    const cluster = new NodeCluster(cordonedNode());
    cluster.faults = [CONFLICT];
    expect(await (await prepare(cluster)).perform()).toEqual({ refused: expect.stringContaining('changed') });
  });
});
