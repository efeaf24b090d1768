import { homedir } from 'node:os';
import { FORCE_UNMOUNT } from '../../core/step.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';

export type Candidate = [value: string, description?: string];

/** A place on the command line that takes a value. */
export interface Slot {
  /** An option's long form, or an argument's name. */
  name: string;
  placeholder: string;
  choices?: readonly string[];
  command?: string;
  /** The values that the line has for a flag so far. */
  given: (flag: string) => string[];
}

/** Someone is waiting at a prompt. */
const PATIENCE_MS = 3000;

export async function valuesOf(slot: Slot): Promise<Candidate[]> {
  const bare = (values: Iterable<string>): Candidate[] => [...values].map((value) => [value]);
  if (slot.choices) return bare(slot.choices);
  switch (slot.name) {
    case '--rule':
    case '--skip-rule':
      return slot.command === 'lint' ? checkIds() : ruleIds();
    case '--reclaim':
      return [['all'], ...(await ruleIds())];
    case 'rule':
      return [...(await ruleIds()), ...(await checkIds())];
    case '--allow':
      if (slot.command === 'teardown') return [[FORCE_UNMOUNT]];
      return bare(['disruptive', ...(await import('../../engine/actions.ts')).ACTION_NAMES]);
    case '--context':
      return bare(await contexts(slot).catch(() => []));
    case '--namespace':
    case '--agent-namespace':
      return bare(await namesInCluster('namespaces', slot).catch(() => []));
    case '--node':
      return bare(await namesInCluster('nodes', slot).catch(() => []));
    default:
      return [];
  }
}

async function ruleIds(): Promise<Candidate[]> {
  return (await import('../../leaks/index.ts')).rules.map(({ id, title }) => [id, title]);
}

async function checkIds(): Promise<Candidate[]> {
  return (await import('../../lint/checks/index.ts')).checks.map(({ id, title }) => [id, title]);
}

/** The shell has not yet expanded the line. */
function kubeconfigOf({ given }: Slot): string | undefined {
  return given('--kubeconfig')
    .at(-1)
    ?.replace(/^~(?=\/)/, homedir);
}

async function contexts(slot: Slot): Promise<Iterable<string>> {
  const { loadKubeconfig } = await import('../../platform/kube/config/load.ts');
  return (await loadKubeconfig(kubeconfigOf(slot), process.env)).contexts.keys();
}

async function namesInCluster(plural: string, slot: Slot): Promise<string[]> {
  const { connect } = await import('../../platform/kube/connect.ts');
  const [context, as, asUid] = ['--context', '--as', '--as-uid'].map((flag) => slot.given(flag).at(-1));
  const asGroup = slot.given('--as-group');
  const api = await connect({ kubeconfig: kubeconfigOf(slot), context, as, asUid, asGroup, env: process.env });
  if (!api) return [];
  const options = { metadataOnly: true, signal: AbortSignal.timeout(PATIENCE_MS) };
  return api.list(`/api/v1/${plural}`, options, ({ metadata }: ApiObject) => metadata.name).finally(() => api.close());
}
