import { setMaxListeners } from 'node:events';
import { text } from 'node:stream/consumers';
import { describe, expect, test, vi } from 'vitest';
import type { Refusal } from '../../../src/actions/action.ts';
import { Budget, type Allowance } from '../../../src/engine/budget.ts';
import { execute } from '../../../src/engine/execute.ts';
import type { JournalEntry } from '../../../src/engine/journal.ts';
import { NodeLock } from '../../../src/engine/lock.ts';
import { reclaimPlan } from '../../../src/engine/plan.ts';
import type { Permissions } from '../../../src/engine/run.ts';
import { cronjobPileup } from '../../../src/leaks/cronjob-pileup/index.ts';
import type { Rule } from '../../../src/leaks/define.ts';
import { finishedJobs, terminatedPodFlood } from '../../../src/leaks/ended-pods/index.ts';
import { buildReport, forReport } from '../../../src/report/build.ts';
import { changed, keep, MemoryCluster, node, type Body, type Changes } from '../../builders/cluster.ts';
import { DISCOVERY } from '../../builders/collected-cluster.ts';
import { cronJob, jobName, run, RUNNING, runs } from '../../builders/cronjob.ts';
import { evicted, finishedJob, podOf } from '../../builders/floods.ts';
import { clientOf, json, plain, standIn, status, type Answer } from '../platform/stand-in.ts';

const TOO_MANY = plain(429, 'Too many requests', { 'retry-after': '0' });

const ownerOf = ({ metadata }: Body): string | undefined => (metadata.ownerReferences as Body['metadata'][])?.[0]?.uid;
function selectable(body: Body): Body {
  if (body.kind === 'Pod') return changed(body, { metadata: { labels: { owner: ownerOf(body) } } });
  return body.kind === 'Job'
    ? changed(body, { spec: { selector: { matchLabels: { owner: body.metadata.uid } } } })
    : body;
}

/** A cluster behind a server on loopback, whose cache never moves on from the start. */
class Scene {
  readonly cluster: MemoryCluster;
  readonly stop = new AbortController();
  readonly requests: { method: string; url: URL; at: number }[] = [];
  readonly journal: JournalEntry[] = [];
  readonly deleted: string[] = [];
  readonly unrecorded: string[] = [];
  readonly updates: string[] = [];
  readonly longUpdates: string[] = [];
  /** Gives an answer in place of the cluster's. */
  meddle: (method: string, name: string) => Answer | undefined | void = () => undefined;
  /** Runs while an entry is being written. */
  whileRecording: (entry: JournalEntry) => Promise<Refusal | undefined> | void = () => undefined;
  readonly #rule: Rule;
  readonly #cache: Body[];

  constructor(rule: Rule, ...objects: (Body | Body[])[]) {
    this.#rule = rule;
    this.#cache = objects.flat().map(selectable);
    this.cluster = new MemoryCluster(this.#cache);
  }

  change(name: string, changes: Changes): void {
    const { objects } = this.cluster;
    this.cluster.objects = objects.map((body) => (body.metadata.name === name ? changed(body, changes) : body));
  }

  left(kind: string): string[] {
    return this.cluster.objects.filter((body) => body.kind === kind).map(({ metadata }) => metadata.name);
  }

  async #answer(method: string, url: URL, sent: string): Promise<Answer> {
    const { pathname, searchParams } = url;
    const name = pathname.split('/').at(-1)!;
    const meddled = this.meddle(method, name);
    if (meddled) return meddled;
    if (pathname in DISCOVERY) return json(DISCOVERY[pathname]);
    if (/\/namespaces\/default\/\w+$/.test(pathname)) {
      const source = searchParams.has('resourceVersion') ? new MemoryCluster(this.#cache) : this.cluster;
      const selector = searchParams.get('labelSelector')?.split(/[(,)=]/);
      const isChosen = (body: Body): boolean => selector?.includes(ownerOf(body) ?? '') ?? true;
      const items = await source.list(pathname, {}, (body: Body) => (isChosen(body) ? body : undefined));
      return json({ kind: 'List', metadata: {}, items });
    }
    const found = await this.cluster.get<Body>(pathname);
    if (!found) return status(404, 'not found', { name });
    if (method === 'PATCH') this.change(name, { spec: JSON.parse(sent).spec });
    if (method === 'DELETE') {
      const { uid } = found.metadata;
      const { propagationPolicy, preconditions } = JSON.parse(sent);
      const isSame = (key: string): boolean => (preconditions[key] ?? found.metadata[key]) === found.metadata[key];
      if (preconditions.uid !== uid || !isSame('resourceVersion')) return status(409, 'conflict');
      const isRecord = (entry: JournalEntry): boolean =>
        entry.event === 'before' && [uid, ownerOf(found)].includes(entry.intent.identity) && !!entry.record;
      if (!this.journal.some(isRecord)) this.unrecorded.push(name);
      const goes = (body: Body): boolean =>
        body.metadata.uid === uid || (propagationPolicy === 'Background' && ownerOf(body) === uid);
      this.cluster.objects = this.cluster.objects.filter((body) => !goes(body));
      this.deleted.push(name);
    }
    return json(found);
  }

  async reclaim(permissions: Partial<Permissions> = {}) {
    const { url } = await standIn(async (response, request) => {
      const seen = { method: request.method!, url: new URL(request.url!, 'http://127.0.0.1'), at: performance.now() };
      this.requests.push(seen);
      (await this.#answer(seen.method, seen.url, await text(request)))(response, request);
    });
    const client = await clientOf(url);
    const first = await this.cluster.scan(this.#rule);
    const write = async (entry: JournalEntry): Promise<Refusal | undefined> => {
      const refusal = await this.whileRecording(entry);
      if (refusal) return refusal;
      await new Promise((resolve) => setImmediate(resolve));
      this.journal.push(entry);
    };
    const environment = this.cluster.environment();
    setMaxListeners(0, this.stop.signal, environment.signal);
    const { outcomes, ...execution } = await execute(
      reclaimPlan(),
      first,
      { yes: true, allow: [], maxActions: 10_000, actionsPerSecond: 10_000, ...permissions },
      {
        ...environment,
        api: () => client,
        observe: () => Promise.resolve(first),
        stop: this.stop.signal,
        journal: { write, location: undefined, close: () => Promise.resolve() },
        lock: new NodeLock({ name: 'test', waitMs: 0, readAt: 0, onWait() {} }),
        progress: (update, { isLong, done, total } = {}) =>
          void (isLong ? this.longUpdates : this.updates).push(`${update} (${done} of ${total})`),
      },
    );
    expect(this.unrecorded).toEqual([]);
    const those = (wanted: string) => outcomes.filter(({ outcome }) => outcome === wanted);
    return { ...execution, done: those('done'), skipped: those('skipped'), failed: those('failed') };
  }
}

/** The newest run is 60 minutes old. */
const pile = (count = 120): Scene => new Scene(cronjobPileup, cronJob(), runs(count), node('node-1'));
const finished = (): Scene =>
  new Scene(finishedJobs, ...Array.from({ length: 110 }, (_, n) => [finishedJob(`a-${n}`), podOf(`a-${n}`)]));

describe('a large batch', () => {
  test('suspends first, keeps the newest, and measures, with few consistent lists of the pods', async () => {
    const scene = pile();
    const { done } = await scene.reclaim({ allow: ['disruptive'] });
    expect(scene.requests.find(({ method }) => method !== 'GET')?.method).toBe('PATCH');
    expect(scene.left('Job')).toEqual([jobName(60)]);
    expect(done.slice(1).map(({ target }) => target)).toEqual(
      Array.from({ length: 119 }, (_, n) => `Job default/${jobName(179 - n)}`),
    );
    for (const { freed } of done.slice(1)) expect(freed).toMatchObject({ jobs: 1, pods: 1 });
    const lists = scene.requests.filter(({ url }) => url.pathname.endsWith('/pods') && url.searchParams.has('limit'));
    expect(lists.length).toBeLessThan(10);
    expect(scene.longUpdates).toEqual([]);
  });

  test('beyond the default cap goes node by node', async () => {
    const ages = Array.from({ length: 504 }, (_, n) => 563 - n);
    const placed = ages.map((age) => run(age, { pod: { spec: { nodeName: `node-${age % 2}` } } }));
    const scene = new Scene(cronjobPileup, cronJob(), placed.flat(), node('node-0'), node('node-1'));
    const { done } = await scene.reclaim({ maxActions: 254 });
    const expected = [...ages.filter((age) => age % 2 === 1), 562, 560];
    expect(done.map(({ target }) => target)).toEqual(expected.map((age) => `Job default/${jobName(age)}`));
  });

  test('sees past the cache: a pod that has started, a replacement, and a second pod', async () => {
    const scene = pile();
    scene.meddle = () => {
      scene.meddle = () => undefined;
      const podAt = (age: number) =>
        scene.cluster.objects.find(({ metadata }) => metadata.name === `${jobName(age)}-x`)!;
      scene.cluster.objects.push(changed(podAt(90), { ...RUNNING, metadata: { name: 'second', uid: 'second' } }));
      scene.change(jobName(90), { status: { active: 2 } });
      scene.change(`${jobName(80)}-x`, { ...RUNNING, metadata: { name: 'replacement', uid: 'replacement' } });
      scene.change(`${jobName(70)}-x`, RUNNING);
    };
    const { skipped } = await scene.reclaim();
    expect(scene.left('Job')).toEqual([60, 70, 80, 90].map(jobName));
    expect(skipped.filter(({ reason }) => reason?.includes('has started'))).toHaveLength(3);
  });

  test('reads each Job once, and spares one that is kept by then, or that changes afterwards', async () => {
    const scene = pile();
    scene.meddle = (_, name) => {
      if (name === jobName(179)) scene.change(jobName(100), keep('true'));
      if (name === `${jobName(90)}-x`)
        scene.change(jobName(90), { metadata: { ...keep('true').metadata, resourceVersion: '8' } });
    };
    const { skipped } = await scene.reclaim();
    expect(scene.left('Job')).toEqual([60, 90, 100].map(jobName));
    expect(skipped.slice(-2).map(({ reason }) => reason)).toEqual([
      expect.stringContaining('kubebilge.dev/keep'),
      'it changed while it was being checked',
    ]);
    const methods = scene.requests.filter(({ url }) => url.pathname.endsWith(jobName(120))).map(({ method }) => method);
    expect(methods).toEqual(['GET', 'DELETE']);
  });

  test('does exactly as many as the cap allows, though some are refused', async () => {
    const scene = pile();
    scene.meddle = (_, name) => {
      if (name === jobName(130) || name === jobName(129)) scene.change(`${name}-x`, RUNNING);
    };
    const { done, notes } = await scene.reclaim({ maxActions: 50 });
    expect([done.length, scene.deleted.length]).toEqual([50, 50]);
    expect(notes.join()).toContain('67 more actions would follow');
  });

  test.each([
    ['the first', 179, 0],
    ['a later one', 140, 39 + 15],
  ])('stops when %s fails', async (_, age, most) => {
    const scene = pile();
    let isRefusing = false;
    scene.meddle = (method, name) => {
      isRefusing ||= method === 'DELETE' && name === jobName(age);
      return isRefusing && method === 'DELETE' ? status(403, 'forbidden') : undefined;
    };
    const { done, failed, skipped } = await scene.reclaim();
    expect(failed).toContainEqual(expect.objectContaining({ identity: `uid-${jobName(age)}`, reason: 'forbidden' }));
    expect(done.length).toBeLessThanOrEqual(most);
    expect(failed.length).toBeLessThanOrEqual(most === 0 ? 1 : 16);
    expect(skipped.at(-1)?.reason).toBe('an earlier step of this finding failed');
  });

  test('sends no delete whose checks were under way at Ctrl-C, and reports exactly what went', async () => {
    const scene = pile();
    scene.meddle = (_, name) => {
      if (name === `${jobName(140)}-x`) scene.stop.abort(new Error('interrupted'));
    };
    const { done, failed } = await scene.reclaim();
    expect(scene.deleted).not.toContain(jobName(140));
    expect(done.map(({ target }) => target.split('/')[1]).sort()).toEqual(scene.deleted.sort());
    expect(failed).toEqual([]);
  });

  const isBefore = (entry: JournalEntry, age: number): boolean =>
    entry.event === 'before' && entry.intent.identity === `uid-${jobName(age)}`;

  test('sends no delete after a Ctrl-C that came while it was recorded', async () => {
    const scene = pile();
    scene.whileRecording = (entry) => void (isBefore(entry, 140) && scene.stop.abort(new Error('interrupted')));
    await scene.reclaim();
    expect(scene.deleted).not.toContain(jobName(140));
  });

  test('sends no delete after a step beside it has failed while it was recorded', async () => {
    const scene = pile();
    const hasFailed = () =>
      scene.journal.some((entry) => entry.event === 'after' && entry.outcome.outcome === 'failed');
    let isRecording = false;
    scene.meddle = (method) => (method === 'DELETE' && isRecording ? status(403, 'forbidden') : undefined);
    scene.whileRecording = async (entry) => {
      if (!isBefore(entry, 140)) return;
      isRecording = true;
      await vi.waitUntil(hasFailed, 10_000);
      isRecording = false;
    };
    await scene.reclaim();
    expect(scene.deleted).not.toContain(jobName(140));
  });

  test('sends no delete whose body the journal could not take', async () => {
    const scene = pile(4);
    scene.whileRecording = async (entry) => (isBefore(entry, 62) ? { refused: 'no room' } : undefined);
    await scene.reclaim();
    expect(scene.left('Job')).toEqual([60, 62].map(jobName));
  });

  test('checks a step again if a whole pause has passed while it was recorded', async () => {
    const scene = pile();
    const hasPaused = () => scene.updates.some((update) => update.includes('too many requests'));
    scene.whileRecording = async (entry) => {
      if (!isBefore(entry, 140) || hasPaused()) return;
      scene.change(`${jobName(140)}-x`, RUNNING);
      scene.meddle = () => {
        scene.meddle = () => undefined;
        return TOO_MANY;
      };
      await vi.waitUntil(hasPaused, 10_000);
      // Only steps that began after the pause can get this far.
      await vi.waitUntil(() => scene.deleted.includes(jobName(61)), 20_000);
    };
    await scene.reclaim();
    expect(scene.left('Job')).toEqual([60, 140].map(jobName));
  });

  test.each([
    [409, 'conflict', 'it changed while it was being checked'],
    [429, 'admission webhook "a" denied the request: frozen', 'frozen'],
  ])('skips a step that the server turns down with %i, once, and goes on', async (code, message, reason) => {
    const scene = pile();
    scene.meddle = (method, name) => (method === 'DELETE' && name === jobName(140) ? status(code, message) : undefined);
    const { done, skipped, notes } = await scene.reclaim();
    expect(skipped.find(({ identity }) => identity === `uid-${jobName(140)}`)?.reason).toContain(reason);
    expect([done.length, scene.requests.filter(({ method }) => method === 'DELETE').length]).toEqual([118, 119]);
    expect(notes).toEqual([]);
  });

  test('beyond the default cap is listed once, and what changes after that is read again', async () => {
    const scene = new Scene(terminatedPodFlood, evicted(510));
    scene.meddle = (method) => {
      if (method !== 'DELETE') return;
      scene.meddle = () => undefined;
      scene.change('web-10', { metadata: { resourceVersion: '8', labels: { harmless: 'yes' } } });
      scene.change('web-11', { metadata: { resourceVersion: '8', ...keep('true').metadata } });
      scene.change('web-12', { metadata: { uid: 'another' } });
    };
    const { skipped } = await scene.reclaim();
    expect(scene.left('Pod')).toEqual([0, 1, 2, 11, 12].map((n) => `web-${n}`));
    expect(skipped.map(({ reason }) => reason)).toEqual([
      'another Pod has taken its name',
      expect.stringContaining('kubebilge.dev/keep'),
    ]);
    const reads = scene.requests.filter(({ method, url }) => method === 'GET' && url.pathname.includes('/pods/'));
    expect(new Set(reads.map(({ url }) => url.pathname.split('/').at(-1)))).toEqual(
      new Set(['web-10', 'web-11', 'web-12']),
    );
    const recorded = scene.journal.findLast(
      (entry) => entry.event === 'before' && entry.intent.identity === 'uid-web-10',
    );
    expect(recorded).toMatchObject({ record: { kind: 'Pod', metadata: { labels: { harmless: 'yes' } } } });
  });

  test('of ended pods leaves the newest, and beyond the default cap its progress is for the log', async () => {
    const scene = new Scene(terminatedPodFlood, evicted(510));
    const { done } = await scene.reclaim();
    expect(scene.left('Pod')).toEqual(['web-0', 'web-1', 'web-2']);
    expect(done.filter(({ freed }) => freed?.pods === 1)).toHaveLength(507);
    expect(scene.longUpdates).toContain('delete-pod Pod default/web-3 (507 of 507)');
  });
});

test.each([0, 10 ** 12])(
  'a reading without its evidence gives the same report, at a minimum age of %i',
  async (minAgeMs) => {
    const whole = await finished().cluster.scan(finishedJobs, { minAgeMs });
    const details = { command: 'reclaim', flags: [] };
    const report = buildReport(forReport(whole), details);
    expect(report).toEqual(buildReport(whole, details));
    expect([report.findings.length, report.coverage.young]).toEqual(minAgeMs === 0 ? [1, undefined] : [0, 1]);
    expect(forReport(whole).snapshot.parts.pods).toBeUndefined();
  },
);

test("a plan reads no Job's pod or node again", async () => {
  const scene = pile(4);
  await scene.reclaim({ yes: false });
  const paths = scene.requests.map(({ url }) => url.pathname);
  expect(paths).toContain(`/apis/batch/v1/namespaces/default/jobs/${jobName(63)}`);
  expect(paths.filter((path) => /\/(pods|nodes)\b/.test(path))).toEqual([]);
});

test('progress counts only the steps that will be taken', async () => {
  const scene = pile();
  await scene.reclaim({ maxActions: 3 });
  expect(scene.updates).toEqual([
    ...[1, 2, 3].map((done) => `delete-job Job default/${jobName(180 - done)} (${done} of 3)`),
    ...[0, 1, 2, 3].map((done) => `Measuring what was freed (${done} of 3)`),
  ]);
});

describe('after a 429', () => {
  test('the whole run waits for Retry-After, checks again, and goes on', async () => {
    const scene = pile();
    let refusedAt = 0;
    scene.meddle = (method, name) => {
      if (method !== 'DELETE' || name !== jobName(150)) return undefined;
      refusedAt = performance.now();
      scene.change(`${name}-x`, RUNNING);
      return plain(429, 'Too many requests', { 'retry-after': '1' });
    };
    const { done, failed, notes } = await scene.reclaim();
    // Each of the other steps in flight may have sent a request or two before the answer reached bilge.
    expect(scene.requests.filter(({ at }) => at > refusedAt && at < refusedAt + 1000).length).toBeLessThan(48);
    expect(scene.left('Job')).toEqual([60, 150].map(jobName));
    expect([done.length, failed.length]).toEqual([118, 0]);
    expect(notes.join()).toContain('paused 1 time');
  });

  test('a step whose own read was held up reads everything again', async () => {
    const scene = pile(4);
    scene.meddle = (_, name) => {
      if (name !== 'node-1') return undefined;
      scene.meddle = () => undefined;
      scene.change(`${jobName(63)}-x`, RUNNING);
      return TOO_MANY;
    };
    await scene.reclaim();
    expect(scene.left('Job')).toEqual([60, 63].map(jobName));
  });

  test('a run goes on through many, of every kind of request', async () => {
    const scene = finished();
    scene.meddle = () => (scene.requests.length % 47 === 0 ? TOO_MANY : undefined);
    const { done } = await scene.reclaim({ allow: ['disruptive'] });
    expect(scene.cluster.objects).toEqual([]);
    expect(done.map(({ freed }) => freed)).toEqual(Array(110).fill({ jobs: 1, pods: 1 }));
  });

  test("a pause while the owners' annotations are read makes the step begin again", async () => {
    const scene = pile(4);
    let namespaceReads = 0;
    scene.meddle = (_, name) => (name === 'default' && ++namespaceReads === 1 ? TOO_MANY : undefined);
    const { done } = await scene.reclaim({ maxActions: 1 });
    expect([done.length, scene.journal.filter(({ event }) => event === 'before').length]).toEqual([1, 1]);
  });

  test('a run that is asked to wait too long fails at once, and sends nothing more', async () => {
    const scene = pile();
    scene.meddle = (method) => (method === 'DELETE' ? plain(429, '', { 'retry-after': '3600' }) : undefined);
    const { failed } = await scene.reclaim();
    expect(failed).toMatchObject([{ reason: expect.stringContaining('429') }]);
    expect(scene.requests.findIndex(({ method }) => method === 'DELETE')).toBe(scene.requests.length - 1);
  });

  test('Ctrl-C ends the wait', async () => {
    const scene = pile();
    scene.meddle = (method) => {
      if (method !== 'DELETE') return undefined;
      scene.stop.abort(new Error('interrupted'));
      return plain(429, '', { 'retry-after': '100' });
    };
    expect(await scene.reclaim()).toMatchObject({ done: [], failed: [] });
  });
});

describe('the pace of bulk deletes', () => {
  function paceAfter(answersMs: number[], allowance: Partial<Allowance> = {}, isBulk = true): number {
    const budget = new Budget({ maxActions: 1000, actionsPerSecond: 20, bulkPerSecond: 200, ...allowance });
    for (const tookMs of answersMs) budget.answered(tookMs);
    return Math.round(1000 / budget.gapMs(isBulk));
  }
  const prompt = (count: number): number[] => Array<number>(count).fill(10);

  test('rises while the server answers promptly, up to a limit, and falls when it does not', () => {
    const answers = [[], prompt(30), prompt(900), [...prompt(900), 600], [...prompt(900), ...Array(9).fill(600)]];
    expect(answers.map((each) => paceAfter(each))).toEqual([20, 50, 200, 100, 20]);
  });

  test('stays as it is under the default cap, where it is configured, in a daemon, and for other steps', () => {
    expect(paceAfter(prompt(400), { maxActions: 500 })).toBe(20);
    expect(paceAfter([...prompt(400), 600], { actionsPerSecond: 5, bulkPerSecond: 5 })).toBe(5);
    expect(paceAfter(prompt(400), { bulkPerSecond: undefined })).toBe(20);
    expect(paceAfter(prompt(400), {}, false)).toBe(20);
  });
});
