import { kindOf } from '../core/node/filesystem.ts';
import type { LoopDevice } from '../core/node/loop.ts';
import type { Mount } from '../core/node/mount.ts';
import type { RuntimeContainer } from '../core/node/runtime.ts';
import type { Outcome } from '../core/outcome.ts';
import { counted } from '../core/prose.ts';
import type { Step } from '../core/step.ts';
import type { Plan } from '../engine/plan.ts';
import {
  dependenceOf,
  dependenceOfLoop,
  podOfPath,
  recordOf,
  takeStock,
  typesAt,
  unstoppedIn,
  type Dependence,
  type LoopChain,
  type Stock,
} from './stock.ts';
import type { TeardownStep } from './teardown.ts';

interface TeardownOptions {
  stopServices: boolean;
  mayForceNetwork: boolean;
  /** The most that a container gets between its stop signal and its end. */
  graceMs: number;
}

interface Stop {
  podUid: string;
  id: string;
  step: TeardownStep;
}

interface Stage {
  steps: TeardownStep[];
  mostTries: number;
}

/** The first stage that has a step which was not yet tried. */
export function teardownPlan(options: TeardownOptions): Plan {
  return ({ snapshot }, outcomes) => {
    const stock = takeStock(snapshot);
    const kubeletRemains = outcomes.some(({ action, outcome }) => action === 'stop-service' && outcome === 'failed');
    if (!stock || kubeletRemains) return undefined;
    const tries = triesIn(outcomes);
    for (const { steps, mostTries } of stagesOf(stock, options, outcomes)) {
      const due = steps.filter((step) => (tries.get(keyOf(step)) ?? 0) < mostTries);
      if (due.length > 0) return { steps: due, purpose: 'teardown' };
    }
    return undefined;
  };
}

function keyOf({ action, identity }: Pick<Step, 'action' | 'identity'>): string {
  return `${action} ${identity}`;
}

/** Only a step that failed or was refused is worth another try. */
function triesIn(outcomes: readonly Outcome[]): Map<string, number> {
  const tries = new Map<string, number>();
  for (const each of outcomes) tries.set(keyOf(each), isInVain(each) ? (tries.get(keyOf(each)) ?? 0) + 1 : Infinity);
  return tries;
}

function isInVain({ outcome }: Outcome): boolean {
  return outcome === 'failed' || outcome === 'skipped';
}

/** A volume's server, its driver and the network agent may all be pods, so each outlives those that depend on it. */
function stagesOf(stock: Stock, options: TeardownOptions, outcomes: readonly Outcome[]): Stage[] {
  const { parts, roots, volumes, others, chains } = stock;
  const { containers } = parts['pod-processes'];
  const fuseServers = new Set(containers.filter(({ servesFuse }) => servesFuse).map(({ containerId }) => containerId));
  const onHostNetwork = new Set(containers.filter(({ hostNetwork }) => hostNetwork).map(({ podUid }) => podUid));
  const { running, sandboxes, stopsLater } = stopsOf(stock, options, outcomes);
  const stopping = (isDue: (podUid: string) => boolean, servers: 'but servers' | 'servers too'): TeardownStep[] =>
    running
      .filter(({ podUid, id }) => isDue(podUid) && (servers === 'servers too' || !fuseServers.has(id)))
      .map(({ step }) => step);
  const releasing = (mounts: Mount[]): TeardownStep[] =>
    mounts.map((mount) => releaseStep(mount, stock, options, stopsLater));

  const unstacking = (mounts: Mount[], among: LoopChain[]): TeardownStep[][] =>
    wavesOf(mounts, among).flatMap((wave) => [
      releasing(wave.mounts),
      wave.loops.map((loop) => ({
        ...stepOn(loop.device),
        action: 'detach-loop',
        detail: loop.file,
        loop,
        roots,
        stopsLater,
      })),
    ]);

  const dependents = (dependence: Dependence): TeardownStep[][] => {
    const mounts = volumes.filter((mount) => dependenceOf(mount, stock) === dependence);
    const users = new Set(mounts.map(({ path }) => podOfPath(roots, path)));
    const loops = chains.filter((chain) => dependenceOfLoop(chain, stock) === dependence);
    return [stopping((podUid) => users.has(podUid), 'but servers'), ...unstacking(mounts, loops)];
  };
  const pods = (isDue: (podUid: string) => boolean): TeardownStep[][] => [
    stopping(isDue, 'but servers'),
    stopping(isDue, 'servers too'),
    sandboxes.filter(({ podUid }) => isDue(podUid)).map(({ step }) => step),
  ];

  const once = (steps: TeardownStep[]): Stage => ({ steps, mostTries: 1 });
  return [
    once(
      parts.services.units.map((unit) => ({ ...stepOn(unit), action: 'stop-service', unit, graceMs: options.graceMs })),
    ),
    ...dependents('server').map(once),
    ...dependents('driver').map(once),
    ...pods((podUid) => !onHostNetwork.has(podUid)).map(once),
    ...pods((podUid) => onHostNetwork.has(podUid)).map(once),
    // What was busy before may have been held by a pod that has gone since.
    ...unstacking(volumes, chains).map((steps) => ({ steps, mostTries: 2 })),
    // CRI-O's networks are known by its other namespaces, so a run that is cut short must leave those.
    once(releasing(others.filter(({ root }) => root.startsWith('net:')))),
    once(releasing(others)),
    ...removals(stock).map(once),
  ];
}

/** There is no API to ask about keep annotations. */
function stepOn(target: string, identity = target): Pick<Step, 'target' | 'identity' | 'risk' | 'keep'> {
  return { risk: 'disruptive', keep: { since: 0 }, target, identity };
}

function releaseStep(
  { path }: Mount,
  { table, roots }: Stock,
  { mayForceNetwork }: TeardownOptions,
  stopsLater: string[],
): TeardownStep {
  const forces =
    mayForceNetwork && [...table.at(path), ...table.inside(path)].some((each) => kindOf(each) === 'network');
  const detail = `${typesAt(table, path)}${forces ? '; forces; discards unwritten data' : ''}`;
  return { ...stepOn(path), action: 'release-mount', detail, path, roots, stopsLater, mayForceNetwork };
}

/** In the order of release: what is mounted from a loop device, then that device, then what holds its file. */
function wavesOf(mounts: Mount[], chains: LoopChain[]): { mounts: Mount[]; loops: LoopDevice[] }[] {
  if (mounts.length + chains.length === 0) return [];
  const holding = new Set(chains.flatMap(({ below }) => below));
  const later = mounts.filter((mount) => holding.has(mount));
  const waiting = chains.filter(({ above }) => above.some((mount) => later.includes(mount)));
  // Where each waits for another, none does.
  const rest = waiting.length < chains.length ? waiting : [];
  return [
    {
      mounts: mounts.filter((mount) => !holding.has(mount)),
      loops: chains.filter((chain) => !rest.includes(chain)).map(({ loop }) => loop),
    },
    ...wavesOf(later, rest),
  ];
}

/** The kubeconfig is known as the kubelet's by a file in the root, so it goes first. */
function removals({ parts: { kubelet, 'node-files': files } }: Stock): TeardownStep[][] {
  if (!files?.isKubeletRoot) return [];
  const elsewhere = files.elsewhere.map(({ folder, names }): TeardownStep => ({
    ...stepOn(folder),
    action: 'remove-files',
    detail: names.length === 1 ? names[0] : counted(names.length, 'entry', 'entries'),
    folder,
    names,
  }));
  const emptying = (folder: string, names?: string[]): TeardownStep[] => [
    { ...stepOn(folder), action: 'empty-root', names },
  ];
  return [
    elsewhere,
    files.annex ? emptying(files.annex.folder, files.annex.names) : [],
    files.root.removable > 0 ? emptying(kubelet.root) : [],
  ];
}

/** The steps that end containers and sandboxes, and the ids of those for which none has been tried yet. */
function stopsOf(
  stock: Stock,
  options: TeardownOptions,
  outcomes: readonly Outcome[],
): { running: Stop[]; sandboxes: Stop[]; stopsLater: string[] } {
  const tried = new Set(outcomes.filter(({ outcome }) => outcome !== 'planned').map(({ identity }) => identity));
  const running = [...containerStops(stock, options), ...scopeStops(stock, options, tried)];
  const sandboxes = sandboxRemovals(stock);
  const due = [...running, ...sandboxes].filter(({ step }) => !tried.has(step.identity)).map(({ id }) => id);
  // One that has not started, or has ended, may have a process all the same. That goes with its sandbox.
  const idle = (stock.parts.runtime?.containers ?? []).filter((each) => isIdle(each) && due.includes(each.sandboxId));
  // So do the processes whose cgroup names only their pod.
  const pods = sandboxes.filter(({ id }) => due.includes(id)).map(({ podUid }) => podUid);
  const stopsLater = [...due, ...idle.map(({ id }) => id), ...pods];
  // Any other pod may be the server of a volume that this one goes on using.
  const unstopped = new Set(unstoppedIn(stock.parts, stopsLater).map(({ podUid }) => podUid));
  const hasClient = stock.volumes.some(
    (mount) => unstopped.has(podOfPath(stock.roots, mount.path) ?? '') && dependenceOf(mount, stock) === 'server',
  );
  return hasClient ? { running: [], sandboxes: [], stopsLater: [] } : { running, sandboxes, stopsLater };
}

/** For what the runtime cannot stop: it has gone with the kubelet, as on k3s, or does not list it, or has tried. */
function scopeStops({ parts }: Stock, { stopServices, graceMs }: TeardownOptions, tried: Set<string>): Stop[] {
  const { sandboxes = [], containers = [] } = parts.runtime ?? {};
  const listed = new Set([...sandboxes, ...containers].map(({ id }) => id));
  return parts['pod-processes'].containers.flatMap(({ podUid, containerId: id, unit, command, isKilled }) => {
    const record = recordOf(id, parts);
    return stopServices && unit !== undefined && (!listed.has(record) || (tried.has(record) && !isKilled))
      ? { podUid, id, step: { ...stepOn(unit), action: 'stop-scope', detail: command, unit, graceMs } }
      : [];
  });
}

function containerStops({ parts }: Stock, { graceMs }: TeardownOptions): Stop[] {
  if (!parts.runtime) return [];
  const sandboxes = new Map(parts.runtime.sandboxes.map((sandbox) => [sandbox.id, sandbox]));
  return parts.runtime.containers.flatMap(({ id, podUid, sandboxId, name, state, graceMs: own = graceMs }) => {
    const pod = sandboxes.get(sandboxId);
    if (!pod || isIdle({ state })) return [];
    const target = `${pod.namespace}/${pod.name}/${name}`;
    return {
      podUid,
      id,
      step: { ...stepOn(target, id), action: 'stop-container', podUid, graceMs: Math.min(own, graceMs) },
    };
  });
}

function isIdle({ state }: Pick<RuntimeContainer, 'state'>): boolean {
  return state === 'exited' || state === 'created';
}

function sandboxRemovals({ parts }: Stock): Stop[] {
  return (parts.runtime?.sandboxes ?? []).map(({ id, podUid, namespace, name }) => ({
    podUid,
    id,
    step: { ...stepOn(`${namespace}/${name}`, id), action: 'remove-sandbox', podUid },
  }));
}
