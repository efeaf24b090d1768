import { basename, join } from 'node:path';
import { InputError, messageOf } from '../../core/errors.ts';
import { onFile } from '../../platform/own-files/index.ts';
import type { Dump } from './dump.ts';
import { nameOf, piecesOf } from './pieces.ts';

/** A file that says that it is one of bilge's snapshots. */
export interface SnapshotFile {
  name: string;
  content: object;
}

const DATA_FILE = /\.(json|ya?ml)(\.gz)?$/i;
/** What `kubectl cluster-info dump` writes in a namespace's folder, of the kinds in use. */
const NAMESPACE_LIST = /^(pods|events|replicasets|deployments)\./;
/** It dumps this namespace, which holds no workloads, only when asked for all. */
const ONLY_WITH_ALL = 'kube-node-lease';

/** Puts what kubectl printed into `dump`, and returns the snapshots. */
export async function readSaved(paths: string[], dump: Dump): Promise<SnapshotFile[]> {
  const snapshots: SnapshotFile[] = [];
  for (const path of paths) {
    const isFolder = path !== '-' && (await onFile('kind', path).catch(() => undefined)) === 'folder';
    const found = isFolder ? await readFolder(path, dump) : await readFile(path, dump);
    if (!found) {
      throw new InputError(
        `${nameOf(path)} is not a snapshot, the output of \`kubectl get -o json\` or \`-o yaml\`, or a cluster-info dump`,
      );
    }
    snapshots.push(...found);
  }
  return snapshots;
}

/** Undefined when the file is neither a dump nor a snapshot. */
async function readFile(path: string, dump: Dump, namespace?: string): Promise<SnapshotFile[] | undefined> {
  const name = nameOf(path);
  const snapshots: SnapshotFile[] = [];
  let isDump = false;
  for await (const piece of piecesOf(path)) {
    if ('items' in piece) dump.addItems(name, piece.items);
    else if (isSnapshot(piece.document)) snapshots.push({ name, content: piece.document });
    else if (dump.endDocument(name, piece.document, namespace)) isDump = true;
  }
  return isDump || snapshots.length > 0 ? snapshots : undefined;
}

async function readFolder(folder: string, dump: Dump): Promise<SnapshotFile[] | undefined> {
  const entries = await entriesOf(folder);
  const found: (SnapshotFile[] | undefined)[] = [];
  for (const { path, isFolder } of entries) {
    if (!isFolder && DATA_FILE.test(path)) found.push(await readFile(path, dump));
    for (const inner of isFolder ? await entriesOf(path) : []) {
      if (!inner.isFolder && DATA_FILE.test(inner.path) && NAMESPACE_LIST.test(basename(inner.path)))
        found.push(await readFile(inner.path, dump, basename(path)));
    }
  }
  const pods = dump.shelves.get('pods');
  if (pods?.namespaces.has(ONLY_WITH_ALL) && pods.namespaces.has('kube-system')) pods.isWhole = dump.hasEveryPod = true;
  return found.some(Boolean) ? found.flatMap((snapshots) => snapshots ?? []) : undefined;
}

async function entriesOf(folder: string): Promise<{ path: string; isFolder: boolean }[]> {
  const entries = await onFile('list', folder).catch((error: unknown) => {
    throw new InputError(`cannot read ${folder}: ${messageOf(error)}`, { cause: error });
  });
  return entries
    .filter(({ name }) => !name.startsWith('.'))
    .map((entry) => ({ path: join(folder, entry.name), isFolder: entry.kind === 'folder' }))
    .sort((a, b) => (a.path < b.path ? -1 : 1));
}

function isSnapshot(document: unknown): document is object {
  return (document as { kind?: unknown } | null | undefined)?.kind === 'snapshot';
}
