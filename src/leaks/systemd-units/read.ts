import type { Given } from '../../evidence/snapshot.ts';
import { Absent, type ReadContext } from '../../evidence/source.ts';
import { withLinkedSignal } from '../../platform/abort.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { readMounts } from '../../platform/linux/mount-table.ts';
import { listMountFiles, listUnits, readProperty, type Unit } from '../../platform/systemd/units.ts';
import type { DeadUnits, FailedUnit, Systemd, SystemdParts } from './systemd.ts';
import { isKubernetesMountUnit, isKubernetesScope, matcherOfMounts } from './unit-name.ts';
import pMap from 'p-map';

/** Up to this many names, any list fits in one small reply. */
const FEW_NAMES = 8000;
/** Each is followed by a UID or an id, whose first digit spreads the units evenly. */
const MOUNT_PREFIXES = [
  '*-pods-',
  '*-k8s.io-',
  '*-sandboxes-',
  '*-image?x2dvolumes-',
  '*-docker-overlay-',
  '*-docker-overlay2-',
  '*-docker-containers-',
  'run-netns-cni?x2d',
];
const CONTAINER_SCOPE = /-[0-9a-f]{64}\.scope$/;
const POD_SLICE = /kubepods(-\w+)?-pod\w+\.slice$/;
/** From this version a path that is mounted has an active unit, which adds nothing to a list of the inactive. */
const KNOWS_LIVE_MOUNTS = 240;
/** Each unit's date costs a call. */
const MOST_DATED = 2000;
/** The first leaves out image pulls and init containers. A kubelet before 1.26 has only the second. */
const HISTOGRAMS = ['kubelet_pod_start_sli_duration_seconds', 'kubelet_pod_start_duration_seconds'];
const METRICS_DEADLINE_MS = 3000;

export type SystemdContext = Pick<ReadContext, 'host' | 'signal'>;

export async function readSystemd({ host, signal }: SystemdContext): Promise<Systemd> {
  const read = host.reader({ signal });
  if (!(await read('fileStatus', '/run/systemd/system', 'follow')))
    throw new Absent('this machine does not run systemd');
  const bus = await host.systemd(signal);
  const [status = '', version, names] = await Promise.all([
    read('readText', '/proc/1/status'),
    readProperty<string>(bus, 'Version', signal),
    readProperty<number>(bus, 'NNames', signal),
  ]);
  const kilobytes = /^VmRSS:\s+(\d+)/m.exec(status)?.[1];
  return {
    version: version.replace(/^systemd /, ''),
    names,
    memoryBytes: kilobytes === undefined ? undefined : Number(kilobytes) * 1024,
  };
}

export async function readDeadUnits(
  { host, signal }: SystemdContext,
  { systemd: { names, version }, mounts }: Given<never, 'mounts'> & Pick<SystemdParts, 'systemd'>,
): Promise<DeadUnits> {
  const bus = await host.systemd(signal);
  const earlier = mounts ?? (await readMounts());
  const mounted = parseInt(version, 10) >= KNOWS_LIVE_MOUNTS ? new Set(earlier.map(({ path }) => path)).size : 0;
  const inactive = await listUnits(
    bus,
    ['inactive'],
    patternGroups(names - mounted, { scopes: false }),
    ({ name, load }) => (load === 'loaded' && isKubernetesMountUnit(name) ? name : undefined),
    signal,
  );
  if (inactive.length === 0) return { names: [], stillMounted: 0 };
  const files = await listMountFiles(bus, signal);
  return sortOut(
    inactive.filter((name) => !files.has(name)),
    [...earlier, ...(await readMounts())].map(({ path }) => path),
  );
}

/** On a systemd that has this bug, mounts that are still there look dead too. */
export function sortOut(inactive: string[], mountedPaths: string[]): DeadUnits {
  const isMounted = matcherOfMounts(mountedPaths);
  const names = inactive.filter((name) => !isMounted(name));
  return { names, stillMounted: inactive.length - names.length };
}

export async function readFailedUnits(
  { host, signal }: ReadContext,
  { systemd }: Pick<SystemdParts, 'systemd'>,
): Promise<FailedUnit[]> {
  const bus = await host.systemd(signal);
  // systemd walks all its units for each call, and the size of the reply goes by the failed ones alone.
  const count = await readProperty<number>(bus, 'NFailedUnits', signal).catch(() => systemd.names);
  let room = MOST_DATED;
  const others: Pick<Unit, 'name' | 'path'>[] = [];
  const named = await listUnits(
    bus,
    ['failed'],
    patternGroups(count, { scopes: true }),
    ({ name, description, path }) => {
      if (isKubernetesMountUnit(name) || isKubernetesScope(name, description))
        return { name, path: room-- > 0 ? path : undefined };
      if (CONTAINER_SCOPE.test(name)) others.push({ name, path });
      return undefined;
    },
    signal,
  );
  // Docker names a pod's container as it does any other, so only the slice tells.
  const sliceOf = ({ path }: Pick<Unit, 'path'>): Promise<string> => readProperty(bus, 'Slice', signal, path, 'Scope');
  const slices = await pMap(others, sliceOf, { concurrency: 16 });
  const inPods = others.filter((_, index) => POD_SLICE.test(slices[index] ?? ''));
  room -= inPods.length;
  const failed = [...named, ...inPods];
  const files = failed.some(({ name }) => name.endsWith('.mount')) ? await listMountFiles(bus, signal) : undefined;
  const transient = failed.filter(({ name }) => !files?.has(name));
  if (room < 0) return transient.map(({ name }) => ({ name }));

  const dated = async ({ name, path }: (typeof failed)[number]): Promise<FailedUnit> => ({
    name,
    failedAt: Math.floor(Number(await readProperty<bigint>(bus, 'InactiveEnterTimestamp', signal, path)) / 1000),
  });
  return pMap(transient, dated, { concurrency: 16 });
}

/**
 * No total where it cannot be read. It takes `get nodes/proxy`, which most roles rightly lack, and decides nothing. The
 * kubelet may be slow or silent, so it is asked only where there are dead units or a reload to set the figure beside.
 */
export async function readPodStarts(
  { api, signal }: ReadContext,
  parts: Given<never, 'node-pods'> & Pick<SystemdParts, 'dead-units'> & Partial<Pick<SystemdParts, 'last-reload'>>,
): Promise<SystemdParts['pod-starts']> {
  const { 'node-pods': pods, 'dead-units': dead, 'last-reload': last } = parts;
  if (!pods || (dead.names.length === 0 && !last?.record)) return {};
  const path = `${resourcePath('v1', 'nodes', undefined, pods.node)}/proxy/metrics`;
  const client = api();
  const lines = await withLinkedSignal([signal, AbortSignal.timeout(METRICS_DEADLINE_MS)], (either) =>
    client.lines(path, (line) => line.startsWith('kubelet_pod_start_'), { signal: either }),
  ).catch(() => []);
  const value = (name: string): number => Number(lines.find((line) => line.startsWith(`${name} `))?.split(' ')[1]);
  const totals = HISTOGRAMS.map((name) => ({ count: value(`${name}_count`), seconds: value(`${name}_sum`) }));
  return { total: totals.find(({ count, seconds }) => count >= 0 && seconds >= 0) };
}

/**
 * Groups of patterns that between them match Kubernetes' mount units, and with `scopes` every scope. A full table is
 * 70 MB in one reply, which is more than D-Bus carries, so a large one is asked for in sixteenths.
 */
function patternGroups(names: number, { scopes }: { scopes: boolean }): string[][] {
  if (names <= FEW_NAMES) return [scopes ? ['*.mount', '*.scope'] : ['*.mount']];
  const digits = Array.from({ length: 16 }, (_, digit) => digit.toString(16));
  return [
    ...digits.map((digit) => [
      ...MOUNT_PREFIXES.map((prefix) => `${prefix}${digit}*.mount`),
      ...(scopes ? [`*${digit}.scope`] : []),
    ]),
    ['*-plugins-kubernetes.io-*.mount'],
  ];
}
