import type { Mandate } from '../executor/run.ts';
import { InputError } from '../model/errors.ts';
import { listed } from '../model/prose.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { KubeApi } from '../platform/kube/api.ts';
import { isInPod } from '../platform/linux/pod-processes.ts';
import { teardownPlan } from '../plans/teardown.ts';
import { remnantRule } from '../plans/teardown/remnants.ts';
import { takeStock } from '../plans/teardown/stock.ts';
import { assess, type Assessment } from '../rules/assess.ts';
import { readSnapshot } from '../sources/read.ts';
import { teardownSources } from '../sources/teardown/index.ts';
import { act, unlessStopped } from './acting.ts';
import { settingsOf } from './choices.ts';
import type { TeardownFlags } from './flags.ts';
import { publish } from './publish.ts';
import { inSession } from './session.ts';

const DEFAULT_GRACE_MS = 10_000;
/** No API server is there to be spared, and a removal hook has little time. */
const ACTIONS_PER_SECOND = 1000;

export async function teardown(flags: TeardownFlags): Promise<number> {
  if (process.platform !== 'linux' || process.getuid?.() !== 0)
    throw new InputError('teardown runs as root, on the Linux node itself');
  if (isInPod('self'))
    throw new InputError(
      'teardown would stop the pod that it runs in; start it on the host, for example with systemd-run',
    );
  const settings = await settingsOf(flags);
  const stopServices = flags.stopServices === true;
  const plan = teardownPlan({
    stopServices,
    mayForceNetwork: flags.allow !== undefined,
    graceMs: flags.gracePeriod ?? DEFAULT_GRACE_MS,
  });
  const mandate: Mandate = {
    yes: flags.yes === true,
    allow: ['disruptive'],
    maxActions: flags.maxActions ?? Infinity,
    actionsPerSecond: ACTIONS_PER_SECOND,
  };

  const acted = await inSession(flags, async (session) => {
    const sources = teardownSources();
    const api = (): KubeApi => {
      throw new Error('teardown asks no API server');
    };
    async function observe(): Promise<Assessment> {
      session.progress('Reading the node');
      const environment = { ...session, api, signal: session.stop, consistent: true };
      return assess(
        await readSnapshot(
          sources,
          sources.map(({ name }) => name),
          environment,
          { scopes: ['node'] },
        ),
        [],
        settings,
      );
    }
    const first = await observe();
    refuseUnlessReady(first.snapshot, stopServices);
    return act(plan, first, mandate, settings, { ...session, api, observe });
  });

  const { snapshot } = acted.assessment;
  const remnants = assess(snapshot, [remnantRule(snapshot, acted.outcomes)], settings);
  // Exclusions hide findings, and nothing may hide a remnant.
  const assessment = { ...remnants, findings: [...remnants.findings, ...remnants.excluded], excluded: [] };
  return unlessStopped(
    await publish(assessment, { command: 'teardown', ...acted }, flags, {
      ...settings,
      failOn: flags.failOn ?? 'warning',
    }),
    acted,
  );
}

function refuseUnlessReady(snapshot: Snapshot, stopServices: boolean): void {
  const stock = takeStock(snapshot);
  if (!stock) return;
  const { kubelet, services, 'node-files': files } = stock.parts;
  const { pid, units } = services;
  if (pid !== undefined && units.length === 0) {
    throw new InputError(
      `the kubelet is running as PID ${String(pid)}, and not as a service that bilge can stop; stop it, and run teardown again`,
    );
  }
  if (units.length > 0 && !stopServices) {
    throw new InputError(`the kubelet is running; stop ${listed(units)} first, or pass --stop-services`);
  }
  if (kubelet.runningRoot !== undefined) {
    throw new InputError(
      `${kubelet.root} is not the running kubelet's root, ${kubelet.runningRoot}; check --kubelet-root, or stop that kubelet first`,
    );
  }
  if (files?.isKubeletRoot === false && (files.root.removable > 0 || stock.volumes.length > 0)) {
    throw new InputError(
      `nothing in ${kubelet.root} shows that it is a kubelet's root, so it was left alone; check --kubelet-root`,
    );
  }
}
