import { messageOf } from '../../core/errors.ts';
import type { Signal } from '../../core/signal.ts';
import { withLinkedSignal } from '../../platform/abort.ts';
import type { Reader } from '../../platform/host.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { chooseLaunch } from '../kubelet/choice.ts';
import { readConfigFiles, type ConfigFile } from '../kubelet/config.ts';
import { KUBEADM } from '../kubelet/distributions.ts';
import { pathFlag, type Launch } from '../kubelet/launch.ts';
import { findKubeletsAgain } from '../kubelet/process.ts';
import type { Given } from '../snapshot.ts';
import type { ReadContext } from '../source.ts';
import type { Amount, EvictionThresholds, Reading, RunningThresholds } from './pressure.ts';
import { isSignal, parseAmount, STOCK_THRESHOLDS } from './threshold.ts';
import type { UsageOperations } from './worker.ts';

type Kind = keyof EvictionThresholds;
type Amounts = EvictionThresholds[Kind];

const SETTINGS = {
  hard: { field: 'evictionHard', flag: 'eviction-hard' },
  soft: { field: 'evictionSoft', flag: 'eviction-soft' },
  minimumReclaim: { field: 'evictionMinimumReclaim', flag: 'eviction-minimum-reclaim' },
};

/** k3s and RKE2 pass these as flags, unless they are recent enough to write them in a drop-in. */
const RANCHER_FLAGS: Partial<Record<Kind, string>> = {
  hard: 'imagefs.available<5%,nodefs.available<5%',
  minimumReclaim: 'imagefs.available=10%,nodefs.available=10%',
};

const CONFIGZ_MS = 5000;

/** From the kubelet's flags and files, since /configz takes a right that also allows exec. It is asked only once they have changed. */
export async function readEvictionThresholds(
  context: ReadContext,
  { kubelet, mounts, signals, 'node-pods': own }: Given<'kubelet' | 'mounts' | 'signals', 'node-pods'>,
): Promise<RunningThresholds> {
  const { host, signal, note } = context;
  const read = host.reader({ signal });
  const kubelets = await findKubeletsAgain(read, kubelet.pid);
  const { launch, pid } = await chooseLaunch(read, () => Promise.resolve(mounts), kubelets, kubelet.root);
  const files = await readConfigFiles(read, launch, pid !== undefined);
  // Only its folder shows that a drop-in has been removed.
  const paths = [...files.map(({ path }) => path), pathFlag(launch, 'config-dir') ?? []].flat();
  const edited = pid === undefined ? undefined : await editedSinceStart(read, kubelet.root, paths);
  if (edited === undefined) return withContainerfs(withAllocatable(evictionSettings(launch, files)), signals);

  try {
    // As a drop-in with no main file under it, it gets no defaults.
    const file = { path: '/configz', isDropIn: true, content: await readConfigz(context, own?.node) };
    const running = evictionSettings({ distribution: KUBEADM, origin: file.path, flags: new Map() }, [file]);
    return withContainerfs(withAllocatable(running), signals);
  } catch (error) {
    signal.throwIfAborted();
    note(
      `${edited} has changed since the kubelet read it, and the kubelet could not be asked (${messageOf(error)}), so stock thresholds stand in for its own`,
    );
    return { hard: {}, soft: {}, minimumReclaim: {}, isUnknown: true };
  }
}

/** The kubelet holds the pods' memory to the hard threshold of the node's. */
function withAllocatable({ hard, soft, minimumReclaim }: EvictionThresholds): EvictionThresholds {
  const copy = (amounts: Amounts): Amounts =>
    amounts['memory.available'] ? { 'allocatableMemory.available': amounts['memory.available'], ...amounts } : amounts;
  return { hard: copy(hard), soft, minimumReclaim: copy(minimumReclaim) };
}

/** The kubelet overrides containerfs's own: with imagefs's when those two share a disk apart from nodefs, else nodefs's. */
function withContainerfs(settings: EvictionThresholds, readings: Reading[]): EvictionThresholds {
  const filesystemOf = (name: Signal): string | undefined => readings.find(({ signal }) => signal === name)?.filesystem;
  const own = filesystemOf('containerfs.available');
  const isWithImages = own !== undefined && own === filesystemOf('imagefs.available');
  const origin = isWithImages && own !== filesystemOf('nodefs.available') ? 'imagefs' : 'nodefs';
  const copy = (amounts: Amounts): Amounts => ({
    ...amounts,
    'containerfs.available': amounts[`${origin}.available`],
    'containerfs.inodesFree': amounts[`${origin}.inodesFree`],
  });
  return { hard: copy(settings.hard), soft: copy(settings.soft), minimumReclaim: copy(settings.minimumReclaim) };
}

/**
 * The first of these paths to have changed since the kubelet read it, as it started. Its socket dates that, and its process
 * does not: k3s writes the kubelet's files after it has started, and then runs the kubelet inside itself.
 */
async function editedSinceStart(
  read: Reader<UsageOperations>,
  root: string,
  paths: string[],
): Promise<string | undefined> {
  const startedAt = (await read('fileStatus', `${root}/pod-resources/kubelet.sock`, 'follow'))?.changedAt;
  if (startedAt === undefined) return undefined;
  for (const path of paths) if (((await read('inodeChangedAt', path)) ?? 0) > startedAt) return path;
  return undefined;
}

/** The settings in force, from the kubelet itself. It takes `get` on `nodes/proxy`. */
async function readConfigz(
  { api, signal }: Pick<ReadContext, 'api' | 'signal'>,
  node: string | undefined,
): Promise<Record<string, unknown>> {
  if (node === undefined) throw new Error("this machine's Node is not known");
  const path = `${resourcePath('v1', 'nodes', undefined, node)}/proxy/configz`;
  const answer = await withLinkedSignal([signal, AbortSignal.timeout(CONFIGZ_MS)], (either) =>
    api().get<{ kubeletconfig?: Record<string, unknown> }>(path, { signal: either }),
  );
  if (!answer?.kubeletconfig) throw new Error('it gave no configuration');
  return answer.kubeletconfig;
}

/** A flag replaces the whole of its map. A drop-in changes only the entries that it names. */
function evictionSettings({ distribution, flags }: Launch, files: ConfigFile[]): EvictionThresholds {
  const hasBuiltIns =
    distribution.style === 'rancher' &&
    !files.some(({ path }) => path.endsWith(`/00-${distribution.name}-defaults.conf`));
  const settingOf = (kind: Kind): Amounts => {
    const { field, flag } = SETTINGS[kind];
    const given = flags.get(flag) ?? (hasBuiltIns ? RANCHER_FLAGS[kind] : undefined);
    if (given !== undefined) return patched({}, entriesOf(given), `--${flag}`);
    let amounts = kind === 'hard' ? hardDefaults(files) : {};
    for (const { path, isDropIn, content } of files) {
      const entries = content[field];
      amounts = entries === null && isDropIn ? {} : patched(amounts, entries ?? {}, `${field} in ${path}`);
    }
    return amounts;
  };
  return { hard: settingOf('hard'), soft: settingOf('soft'), minimumReclaim: settingOf('minimumReclaim') };
}

/** The kubelet fills them in as it loads the main file, and there setting one drops the others. */
function hardDefaults(files: ConfigFile[]): Amounts {
  const main = files.find(({ isDropIn }) => !isDropIn)?.content;
  return main && (!main.evictionHard || main.mergeDefaultEvictionSettings === true) ? STOCK_THRESHOLDS : {};
}

function entriesOf(flag: string): object {
  const entries = flag.split(',').map((entry) => entry.split(/[<=]/).map((part) => part.trim()));
  return Object.fromEntries(entries.map(([signal = '', value = '']) => [signal, value]));
}

function patched(amounts: Amounts, entries: object, origin: string): Amounts {
  const changes = Object.entries(entries)
    .filter(([signal]) => isSignal(signal))
    .map(([signal, value]) => [signal, amountIn(value, `${signal} of ${origin}`)] as const);
  return Object.fromEntries([...new Map([...Object.entries(amounts), ...changes])].filter(([, amount]) => amount));
}

/** Undefined for one that is switched off. Only these very spellings do that: "100.0%" is a threshold. */
function amountIn(value: unknown, origin: string): Amount | undefined {
  if (value === null || value === '0%' || value === '100%') return undefined;
  const amount = typeof value === 'string' || typeof value === 'number' ? parseAmount(String(value)) : undefined;
  if (!amount) throw new Error(`the kubelet's ${origin} is ${JSON.stringify(value)}, not a quantity or a percentage`);
  return amount;
}
