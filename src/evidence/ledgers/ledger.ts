// What a reader counts of one resource. It names pods by UID; `evidence/accounts` puts them down to workloads.
import type { Accounted } from '../../core/account.ts';
import type { OnProgress } from '../../core/progress.ts';

export type LedgerOwner =
  /** `namespace` and `name` are for a reader that knows them anyway, as from a log folder's name. */
  | { kind: 'Pod'; uid: string; namespace?: string; name?: string }
  /** A folder that several pods mount. */
  | { kind: 'Pods'; pods: { uid: string }[] }
  | { kind: 'Unit'; name: string }
  /** One in no pod and no unit. */
  | { kind: 'Process'; pid: number; command: string }
  /** Layers that several images share go to one of them. */
  | { kind: 'Image'; image: string }
  | { kind: 'Path'; path: string }
  /** `name` is one word: slab, page-tables, reserved-blocks. */
  | { kind: 'Kernel'; name: string }
  /** `name` is the runtime's. */
  | { kind: 'Runtime'; name: string }
  /** In the cluster's database: the objects of one kind. */
  | { kind: 'Resource'; name: string };

/** Decides the words for an entry, and the setting or the rule that it leads to. */
export type Use =
  | 'layer'
  | 'empty-dir'
  | 'logs'
  | 'host-path'
  | 'volume'
  /** The rest of a pod's folders in the kubelet's root and the runtime's. */
  | 'pod-files'
  | 'image'
  | 'unused-image'
  /** All images, where they cannot be told apart. */
  | 'image-store'
  /** The runtime's snapshots and content that no image or container owns. */
  | 'unowned'
  | 'journal'
  | 'core-dumps'
  | 'deleted-files'
  | 'beneath-mount'
  | 'reserved'
  | 'folder'
  /** Memory that processes have, or the processes' own count of PIDs, files, watches, connections or mounts. */
  | 'processes'
  | 'page-cache'
  | 'memory-volume'
  /** /dev/shm, System V segments and memfds. */
  | 'shared-memory'
  /** Pages that are charged to cgroups which are gone. */
  | 'dead-cgroups'
  | 'kernel'
  | 'zombies'
  /** Those that are known by an address alone, and so by no process. */
  | 'connections'
  | 'mounts'
  | 'objects';

/** A level beneath an entry: a folder, a file, a process, a namespace or a maker. */
export interface Detail {
  /** `Path`, `Process`, `Namespace`, or the kind of an object. */
  kind: string;
  /** As its owner sees it: /tmp/render in a container's layer. */
  path?: string;
  namespace?: string;
  name?: string;
  pid?: number;
  command?: string;
  amount: number;
  /** Of files in a folder, or of objects. */
  count?: number;
  /** The largest few. They add up to `amount` at most. */
  parts?: Detail[];
}

/** One owner may have many. No byte is in two. */
export interface Entry {
  owner: LedgerOwner;
  use: Use;
  /** Which container, volume or kind of kernel memory, in one word. */
  name?: string;
  /** Where it is on the node. */
  path?: string;
  amount: number;
  count?: number;
  /** The largest few. They add up to `amount` at most. */
  parts?: Detail[];
}

export interface Ledger {
  resource: Accounted;
  /** Set when it was read from afar. */
  node?: string;
  /** The mount point, or for a limit that is per user, the user. With `resource` and `unit` it is unique. */
  name: string;
  /** What is counted, in the plural and one word: bytes, inodes, PIDs, watches. */
  unit: string;
  /** From the system's own total wherever there is one, so that what the entries miss shows. */
  used: number;
  limit: number;
  /** Of `used`, what the kubelet's signal does not count. It evicts that much later. */
  beyondKubelet?: number;
  /** Its device, as the kubelet's signals have it. */
  filesystem?: string;
  /** Which limit this is, or how it was counted, in bilge's own words: "the limit is fs.inotify.max_user_watches". */
  basis?: string;
  entries: Entry[];
  isPartial?: boolean;
}

/** A ledger, and when it was read. */
export interface Count {
  at: number;
  ledger: Ledger;
}

/** How much of the ledgers to read. By default, all. */
export interface LedgerWish {
  /** No entries, and as quickly as can be. */
  totalsOnly?: boolean;
  /** Only the ledgers that pass are read in full, and the others are left out. */
  only?: (ledger: Omit<Ledger, 'entries'>) => boolean;
  /** From afar: only these nodes. */
  nodes?: string[];
  /** After this long a reader returns what it has, as it does when its signal is aborted. Pods come first. */
  budgetMs?: number;
  progress?: OnProgress;
  /** etcd's quota in bytes, where the config gives it. */
  databaseQuota?: number;
}

/** For a source's `text`. A ledger's name is a mount point, which may have a space. */
export const LEDGER_TEXT = { basis: 'own-words', name: 'path' } as const;
