import { act } from '../commands/acting.ts';
import type { TeardownFlags } from '../commands/options.ts';
import { publish } from '../commands/publish.ts';
import { settingsOf } from '../commands/selection.ts';
import { inSession } from '../commands/session.ts';
import { InputError } from '../core/errors.ts';
import { indexMounts } from '../core/node/mount.ts';
import { counted, listed } from '../core/prose.ts';
import { FORCE_UNMOUNT } from '../core/step.ts';
import { assess, type Assessment } from '../engine/assess.ts';
import type { Permissions } from '../engine/run.ts';
import { readSnapshot, sourceProgress } from '../evidence/read.ts';
import type { Snapshot } from '../evidence/snapshot.ts';
import type { KubeApi } from '../platform/kube/api.ts';
import { isInPod } from '../platform/linux/pod-processes.ts';
import { joinNodeCgroups } from '../platform/linux/processes.ts';
import { runsInPod } from '../platform/this-process.ts';
import { teardownSources } from './evidence/read.ts';
import { teardownPlan } from './plan.ts';
import { remnantRule } from './remnants/judge.ts';
import { runtimeMountTest, takeStock } from './stock.ts';
import type { TeardownParts } from './teardown.ts';

const DEFAULT_GRACE_MS = 10_000;
/** No API server is there to be spared, and a removal hook has little time. */
const ACTIONS_PER_SECOND = 1000;

export async function teardown(flags: TeardownFlags): Promise<number> {
  if (process.platform !== 'linux' || process.getuid?.() !== 0)
    throw new InputError('teardown runs as root, on the Linux node itself');
  const obstacle = runsInPod() ? undefined : joinNodeCgroups();
  if (obstacle !== undefined) throw new InputError(obstacle);
  if (runsInPod() || isInPod('self'))
    throw new InputError(
      'teardown would stop the pod that it runs in; start it on the host, for example with systemd-run',
    );
  const settings = await settingsOf(flags);
  const stopServices = flags.stopServices === true;
  const plan = teardownPlan({
    stopServices,
    mayForceNetwork: flags.allow?.includes(FORCE_UNMOUNT) === true,
    graceMs: flags.gracePeriod ?? DEFAULT_GRACE_MS,
  });
  const permissions: Permissions = {
    yes: flags.yes === true,
    allow: ['disruptive'],
    maxActions: flags.maxActions ?? Infinity,
    actionsPerSecond: ACTIONS_PER_SECOND,
  };

  const { stoppedBy, ...acted } = await inSession({ ...flags, ownSystemd: true }, async (session) => {
    const sources = teardownSources();
    const api = (): KubeApi => {
      throw new Error('teardown asks no API server');
    };
    async function observe(): Promise<Assessment> {
      const onSources = sourceProgress('Reading the node', session.progress);
      const environment = { ...session, api, onSources, signal: session.stop, consistent: true };
      return assess(await readSnapshot(sources, environment, { scopes: ['node'] }, sources), [], settings);
    }
    const first = await observe();
    const refusal = whyNotReady(first.snapshot, stopServices);
    if (refusal !== undefined) throw new InputError(refusal);
    return act(plan, first, permissions, settings, { ...session, api, observe });
  });

  const { snapshot } = acted.assessment;
  const remnants = assess(
    snapshot,
    [remnantRule(snapshot, { outcomes: acted.outcomes, stopServices, stoppedBy })],
    settings,
  );
  // Exclusions hide findings, and nothing may hide a remnant.
  const assessment = { ...remnants, findings: [...remnants.findings, ...remnants.excluded], excluded: [] };
  return publish(assessment, { command: 'teardown', ...acted }, flags, {
    ...settings,
    failOn: flags.failOn ?? 'warning',
  });
}

/** Why teardown must not start. */
export function whyNotReady(snapshot: Snapshot<TeardownParts>, stopServices: boolean): string | undefined {
  const stock = takeStock(snapshot);
  if (!stock) return whyRootIsMissed(snapshot);
  const { kubelet, services, runtime, 'node-files': files, 'pod-processes': census } = stock.parts;
  const { pid, units } = services;
  if (pid !== undefined && units.length === 0)
    return `the kubelet is running as PID ${pid}, and not as a service that bilge can stop; stop it, and run teardown again`;
  if (units.length > 0 && !stopServices)
    return `the kubelet is running; stop ${listed(units)} first, or pass --stop-services`;
  if (kubelet.runningRoot !== undefined)
    return `${kubelet.root} is not the running kubelet's root, ${kubelet.runningRoot}; check --kubelet-root, or stop that kubelet first`;
  if (!files) {
    const { detail = 'no reason was given' } = snapshot.sources.find(({ name }) => name === 'node-files') ?? {};
    return `could not tell whether ${kubelet.root} is a kubelet's root, so nothing was changed: ${detail}`;
  }
  if (files.isKubeletRoot) return undefined;

  const { rival } = files;
  const unrecognised = `nothing in ${kubelet.root} shows that it is a kubelet's root`;
  const hasPods = census.containers.length > 0 || (runtime?.sandboxes ?? []).length > 0;
  // A root that teardown has emptied is no more recognisable than a wrong one, but then there is nothing left to harm.
  if (rival && (rival.isInUse || hasPods)) return `${unrecognised}, and ${rival.sign}; check --kubelet-root`;
  if (hasPods || files.root.removable > 0 || files.elsewhere.length > 0 || stock.volumes.length > 0)
    return `${unrecognised}, so it was left alone; check --kubelet-root`;
  return undefined;
}

/** A machine without a kubelet root is clean only if nothing of its pods is left either. */
function whyRootIsMissed({ parts, sources }: Snapshot<TeardownParts>): string | undefined {
  const { status, detail = '' } = sources.find(({ name }) => name === 'kubelet') ?? {};
  const { mounts, 'pod-processes': census, 'crio-mounts': crio } = parts;
  if (status !== 'absent' || !mounts || !census) return undefined;
  const left =
    mounts.filter(runtimeMountTest(indexMounts(mounts), census, crio)).length +
    (crio?.unclaimed.length ?? 0) +
    (parts['detached-mounts'] ?? []).filter(({ record }) => record).length;
  if (census.containers.length + left === 0) return undefined;
  return `${detail}, but pods have left ${counted(census.containers.length, 'running container')} and ${counted(left, 'mount')}; make the kubelet's root again as an empty folder, and run teardown again`;
}
