import ipaddr from 'ipaddr.js';
import pMap from 'p-map';
import { groupBy } from '../../core/collections.ts';
import { codeOf, messageOf } from '../../core/errors.ts';
import type { PodTrace } from '../../core/keep.ts';
import type { Sandbox } from '../../core/node/runtime.ts';
import { readRuntime } from '../../evidence/node/local-pods.ts';
import type { NodePod, RuntimeState } from '../../evidence/node/node.ts';
import {
  CNI_RESULTS,
  networkMountsIn,
  podOfResult,
  readRecordOwners,
  RECORD_FOLDERS,
  whyAbsenceUnproven,
  whyAliveUnseen,
} from '../../evidence/node/pod-networks.ts';
import { readPodSpecs, type PodSpec } from '../../evidence/node/pod-specs.ts';
import { stillThere } from '../../evidence/node/second-sighting.ts';
import { keepersIn } from '../../evidence/node/vanished-pods.ts';
import type { Given } from '../../evidence/snapshot.ts';
import { Unavailable, type ReadContext } from '../../evidence/source.ts';
import { readSandboxAddresses } from '../../platform/cri/read-addresses.ts';
import type { Reader } from '../../platform/host.ts';
import type { LivePod, StaleMapping, StaleSandbox } from './judge.ts';
import type { PortMapping } from './rules.ts';
import type { HostPortOperations, PortOwners } from './worker.ts';

type Parts = Given<'kubelet' | 'runtime' | 'node-pods'> & { 'port-owners': PortOwners[] };

const PROGRAM_DEADLINE_MS = 30_000;
const PARALLEL_CALLS = 4;

export function readPortOwners(context: ReadContext): Promise<PortOwners[]> {
  return context.host.reader<HostPortOperations>(context)('findPortOwners').catch(asGap);
}

/** What this node, or this copy of bilge, lacks is no fault. A root that may not ask is in a user namespace. */
function asGap(error: unknown): never {
  const isLacking = ['NO_KOFFI', 'NO_PROGRAM', 'EPERM', 'EACCES'].includes(codeOf(error) ?? '');
  throw isLacking ? new Unavailable(`hostPort rules were not checked: ${messageOf(error)}`) : error;
}

export async function readStalePorts(context: ReadContext, parts: Parts): Promise<StaleSandbox[]> {
  const { host, signal } = context;
  const { 'port-owners': tables, 'node-pods': nodePods } = parts;
  if (nodePods.onlyNamespace !== undefined) return [];
  const read = host.reader<HostPortOperations>({ signal, deadlineMs: PROGRAM_DEADLINE_MS });
  const suspects = await findSuspects(context, read, parts);
  if (suspects.length === 0) return [];

  const mappings: PortMapping[] = [];
  for (const { backend, family } of tables)
    mappings.push(...(await read('listPortMappings', { backend, family }).catch(asGap)));
  // From its rules until it is ready, a sandbox has a plugin at work or its address alive. The runtime is asked last.
  const calls = new Set(await read('findPluginCalls'));
  const mounted = networkMountsIn(await host.mounts());
  const alive = new Set((await read('findLiveAddresses', mounted)).map(normal));
  const hidden = await read('findHiddenNetworks', mounted);
  const runtime = await readRuntime(context, parts);
  const running = runningIn(runtime);
  const ready = runtime.sandboxes.filter((sandbox) => sandbox.ready);
  const holders = await readAddressHolders(context, parts, ready);
  const specs = await readPodSpecs(context, nodePods.node);
  const results = (await read('listFolder', CNI_RESULTS)) ?? [];

  const stale: StaleSandbox[] = [];
  for (const [id, own] of groupBy(mappings, ({ sandboxId }) => sandboxId)) {
    if (!suspects.includes(id) || running.has(id)) continue;
    const listed = runtime.sandboxes.find((sandbox) => sandbox.id === id);
    const result = results.find((name) => name.includes(`-${id}-`));
    const trace: PodTrace | undefined = listed ?? (result === undefined ? undefined : await podOfResult(read, result));
    const isStrangers = ({ address }: PortMapping): boolean =>
      alive.has(normal(address)) && !holders.has(normal(address));
    const inUse =
      (calls.has(id) ? 'a CNI plugin is at work on its sandbox' : undefined) ??
      (own.some(isStrangers) ? 'its address is alive, and no other pod has it' : undefined) ??
      whyAliveUnseen(id, hidden) ??
      whyMayBeStarting(trace, nodePods.pods, ready);
    const file = result === undefined ? undefined : await read('fileStatus', `${CNI_RESULTS}/${result}`, 'follow');
    stale.push({
      id,
      inUse,
      doubt: whyAbsenceUnproven(hidden, ready),
      isListed: listed !== undefined,
      mappedAt: listed?.createdAt ?? file?.changedAt,
      trace: trace ? { namespace: trace.namespace, name: trace.name } : { keepers: await keepersIn(context, nodePods) },
      mappings: own.map((mapping): StaleMapping => ({
        ...mapping,
        heir: livePodOf(holders.get(normal(mapping.address))),
        victim: livePodOf(victimOf(mapping, mappings, ready, specs)),
      })),
    });
  }
  return stale;
}

/** The sandboxes that have rules at two sightings, do not run, and are not another runtime's. */
async function findSuspects(
  context: ReadContext,
  read: Reader<HostPortOperations>,
  { 'port-owners': tables, kubelet, runtime }: Parts,
): Promise<string[]> {
  const idsIn = (all: PortOwners[]): string[] => [...new Set(all.flatMap(({ ids }) => ids))];
  const running = runningIn(runtime);
  const idle = idsIn(tables).filter((id) => !running.has(id));
  if (idle.length === 0) return [];
  const records = await readRecordOwners(read, RECORD_FOLDERS);
  const ours = idle.filter((id) => !records.has(id) || runtime.sandboxes.some((sandbox) => sandbox.id === id));
  // A sandbox that was starting is soon ready, and then there is nothing to wait for.
  const look = async (): Promise<string[]> => {
    const ids = idsIn(await read('findPortOwners'));
    const sandboxes = await (
      await context.host.runtime(kubelet.runtimeEndpoint ?? '')
    ).listSandboxes({}, context.signal);
    const ready = runningIn({ sandboxes, containers: [] });
    return ids.filter((id) => !ready.has(id));
  };
  return stillThere(context, ours, (id) => `host ports of ${id}`, look);
}

function runningIn({ sandboxes, containers }: RuntimeState): Set<string> {
  return new Set([
    ...sandboxes.filter(({ ready }) => ready).map(({ id }) => id),
    ...containers.filter(({ state }) => state === 'running' || state === 'unknown').map(({ sandboxId }) => sandboxId),
  ]);
}

/** gVisor takes the address out of the namespace before its sandbox is ready. */
function whyMayBeStarting(trace: PodTrace | undefined, pods: NodePod[], ready: Sandbox[]): string | undefined {
  const pod = pods.find(({ namespace, name }) => namespace === trace?.namespace && name === trace?.name);
  if (!pod || pod.phase === 'Succeeded' || pod.phase === 'Failed' || pod.deletedAt !== undefined) return undefined;
  const isUp = ready.some(({ podUid }) => podUid === (pod.staticUid ?? pod.uid));
  return isUp ? undefined : `it may be for ${pod.namespace ?? ''}/${pod.name}, which is starting`;
}

/** From the runtime, for a pod's status lags, and has only one family's address in `node-pods`. */
async function readAddressHolders(
  { host, signal }: ReadContext,
  { kubelet }: Parts,
  ready: Sandbox[],
): Promise<Map<string, Sandbox>> {
  const { channel } = await host.runtime(kubelet.runtimeEndpoint ?? '');
  const entries = await pMap(
    ready,
    async (sandbox) =>
      (await readSandboxAddresses(channel, sandbox.id, signal)).map((address) => [normal(address), sandbox] as const),
    { concurrency: PARALLEL_CALLS },
  );
  return new Map(entries.flat());
}

/** The pod that should get this port's traffic: one whose own rule comes later, or that listens on the node itself. */
function victimOf(
  stale: PortMapping,
  all: PortMapping[],
  ready: Sandbox[],
  specs: Map<string, PodSpec>,
): Sandbox | undefined {
  const { family, protocol, hostPort, hostAddress } = stale;
  const rivals = all.filter(
    (other) =>
      other.family === family &&
      other.protocol === protocol &&
      other.hostPort === hostPort &&
      (other.hostAddress ?? hostAddress) === (hostAddress ?? other.hostAddress),
  );
  // Between backends the order is the kernel's, so a rule in another may come later too.
  const later = rivals.filter((other, index) => other.backend !== stale.backend || index > rivals.indexOf(stale));
  const misled = later.filter(({ address, port }) => address !== stale.address || port !== stale.port);
  const listens = ({ hostNetwork, containers }: PodSpec): boolean =>
    hostNetwork === true &&
    containers.some(({ ports = [] }) =>
      ports.some((each) => each.hostPort === hostPort && (each.protocol ?? 'TCP').toLowerCase() === protocol),
    );
  return ready.find(({ id, podUid }) => {
    const spec = specs.get(podUid);
    return misled.some(({ sandboxId }) => sandboxId === id) || (spec !== undefined && listens(spec));
  });
}

function livePodOf(sandbox: Sandbox | undefined): LivePod | undefined {
  return sandbox && { namespace: sandbox.namespace, name: sandbox.name, uid: sandbox.podUid };
}

function normal(address: string): string {
  return ipaddr.isValid(address) ? ipaddr.parse(address).toNormalizedString() : address;
}
