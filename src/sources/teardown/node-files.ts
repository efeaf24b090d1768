import { basename, dirname } from 'node:path';
import type { TreeSurvey } from '../../model/kubelet-tree.ts';
import type { Kubelet } from '../../model/node.ts';
import type { NodeFiles } from '../../model/teardown.ts';
import type { Reader } from '../../platform/host.ts';
import { defineSource } from '../source.ts';

const CONTAINER_LOGS = '/var/log/containers';
const POD_LOG_FOLDER = /^([a-z0-9.-]+_[a-z0-9.-]+_)?[0-9a-f-]{32,36}$/;
const POD_UID = /^[0-9a-f-]{32,36}$/;
const MARKERS = ['kubeadm-flags.env', 'cpu_manager_state', 'device-plugins', 'pod-resources', 'plugins_registry'];

export const nodeFiles = defineSource({
  name: 'node-files',
  needs: ['kubelet'],
  async read(context, { kubelet }) {
    const read = context.host.reader(context);
    return {
      isKubeletRoot: await isKubeletRoot(read, kubelet.root),
      root: await surveyRoot(read, kubelet.root),
      elsewhere: await findElsewhere(read, kubelet),
    };
  },
});

/** What marks the root as a kubelet's comes last, so that a removal which is cut short can be taken up again. */
export async function entriesOfRoot(read: Reader, root: string): Promise<string[]> {
  const rank = (name: string): number => ['pki', 'plugins', 'pods', ...MARKERS].indexOf(name);
  return ((await read('listFolder', root)) ?? [])
    .filter((name) => name !== 'lost+found')
    .sort((a, b) => rank(a) - rank(b));
}

async function surveyRoot(read: Reader, root: string): Promise<TreeSurvey> {
  const surveys: TreeSurvey[] = [];
  for (const name of await entriesOfRoot(read, root)) surveys.push(await read('surveyKubeletTree', root, [name]));
  return {
    removable: surveys.reduce((sum, { removable }) => sum + removable, 0),
    kept: surveys.flatMap(({ kept }) => kept),
  };
}

/** Other folders have a `pki` or a `config.yaml` too, and one may be named by mistake. */
export async function isKubeletRoot(read: Reader, root: string, ignoring?: string): Promise<boolean> {
  const has = async (folder: string, test: (name: string) => boolean): Promise<boolean> =>
    ((await read('listFolder', folder)) ?? []).some(test);
  return (
    (await has(root, (name) => MARKERS.includes(name) && name !== ignoring)) ||
    (await has(`${root}/pods`, (name) => POD_UID.test(name))) ||
    (await has(`${root}/plugins`, (name) => name === 'kubernetes.io')) ||
    (await has(`${root}/pki`, (name) => name.startsWith('kubelet')))
  );
}

async function findElsewhere(read: Reader, kubelet: Kubelet): Promise<NodeFiles['elsewhere']> {
  const found: NodeFiles['elsewhere'] = [];
  const add = async (path: string, isOwn: (name: string) => boolean): Promise<void> => {
    const folder = await read('resolveLinks', path);
    const names = folder === undefined ? [] : ((await read('listFolder', folder)) ?? []).filter(isOwn);
    if (folder !== undefined && names.length > 0) found.push({ folder, names });
  };
  await add(kubelet.podLogsDir, (name) => POD_LOG_FOLDER.test(name));
  await add(CONTAINER_LOGS, (name) => /^[^_]+_[^_]+_.+\.log$/.test(name));
  const { kubeconfig } = kubelet;
  if (kubeconfig !== undefined && (await isBoundToRoot(read, kubeconfig, kubelet.root))) {
    await add(dirname(kubeconfig), (name) => name === basename(kubeconfig));
  }
  return found;
}

/** A kubeconfig that the kubelet wrote for itself names the old cluster's CA, and a certificate that goes with the root. */
async function isBoundToRoot(read: Reader, kubeconfig: string, root: string): Promise<boolean> {
  const text = (await read('readText', kubeconfig)) ?? '';
  const folder = /^\s*client-certificate: ["']?(\/.*)\/pki\/kubelet-client-current\.pem/m.exec(text)?.[1];
  return folder !== undefined && (await read('resolveLinks', folder)) === root;
}
