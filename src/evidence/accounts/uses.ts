// What each use of a resource is called, and the setting that would bound it.
import type { Accounted } from '../../core/account.ts';
import { counted } from '../../core/prose.ts';
import type { Entry, Use } from '../ledgers/ledger.ts';

type Phrase = string | ((entry: Entry, resource: Accounted) => string | undefined);

const named = (noun: string): Phrase => {
  return ({ name }) => (name === undefined ? noun : `${noun} ${name}`);
};
const ofContainer = (noun: string): Phrase => {
  return ({ name }) => (name === undefined ? noun : `${noun} of ${name}`);
};
const ofFiles = (noun: string, one = 'file'): Phrase => {
  return ({ count }) => (count === undefined ? noun : `${noun} (${counted(count, one)})`);
};
/** No limit in Kubernetes counts a pod's inodes. */
const ofBytes = (setting: string): Phrase => {
  return (_, resource) =>
    resource === 'inodes' ? 'keep small files on a volume with a filesystem of its own' : setting;
};

const PROCESS_BOUNDS: Partial<Record<Accounted, { pod?: string; unit?: string }>> = {
  memory: { pod: 'set resources.limits.memory', unit: 'set MemoryMax on the unit' },
  pids: { pod: "set podPidsLimit in the kubelet's config", unit: 'set TasksMax on the unit' },
  files: {
    pod: "lower LimitNOFILE on the runtime's unit, or ulimit -n in the container",
    unit: 'set LimitNOFILE on the unit',
  },
  inotify: {
    pod: "run it as a user of its own with runAsUser: inotify's limits are per user",
    unit: "run it as a user of its own with User: inotify's limits are per user",
  },
  conntrack: { pod: "have it reuse connections, or raise kube-proxy's conntrack.maxPerCore" },
};

const ofProcesses: Phrase = ({ owner }, resource) =>
  owner.kind === 'Pod'
    ? PROCESS_BOUNDS[resource]?.pod
    : owner.kind === 'Unit'
      ? PROCESS_BOUNDS[resource]?.unit
      : undefined;

const USES: Record<Use, { words: Phrase; bound?: Phrase }> = {
  layer: { words: ofContainer('writable layer'), bound: ofBytes('set resources.limits.ephemeral-storage') },
  'empty-dir': { words: named('emptyDir'), bound: ofBytes('set sizeLimit on the emptyDir') },
  logs: {
    words: ofContainer('logs'),
    bound: "lower containerLogMaxSize or containerLogMaxFiles in the kubelet's config",
  },
  'host-path': {
    words: ({ path }) => ['hostPath', path].filter(Boolean).join(' '),
    bound: 'nothing bounds a hostPath: use an emptyDir with a sizeLimit, or a quota on the filesystem',
  },
  volume: { words: named('volume'), bound: 'give the volume a filesystem or a quota of its own' },
  'pod-files': { words: "the kubelet's and the runtime's files" },
  image: { words: 'in use' },
  'unused-image': {
    words: 'unused',
    bound: "lower imageGCHighThresholdPercent, or set imageMaximumGCAge, in the kubelet's config",
  },
  'image-store': { words: 'in use or not' },
  unowned: { words: 'snapshots and content that no image or container owns' },
  journal: {
    words: "systemd's journal",
    bound: ({ path }) => `set ${path?.startsWith('/run/') ? 'RuntimeMaxUse' : 'SystemMaxUse'} in journald.conf`,
  },
  'core-dumps': { words: ofFiles('core dumps'), bound: 'set MaxUse in coredump.conf, or LimitCORE=0 on the unit' },
  'deleted-files': {
    words: 'deleted files that are still open or mapped',
    bound: 'have the process reopen its files when they are rotated',
  },
  'beneath-mount': {
    words: 'hidden beneath the mount',
    bound: 'set RequiresMountsFor on whatever writes there, so that it waits for the mount',
  },
  reserved: { words: (_, resource) => `${resource === 'inodes' ? 'inodes' : 'blocks'} that the filesystem reserves` },
  folder: {
    words: ({ count }) => (count === undefined ? '' : counted(count, 'file')),
    bound({ owner }) {
      const path = owner.kind === 'Path' ? owner.path : '';
      if (/^\/var\/log(\/|$)/.test(path)) return 'set maxsize and rotate for it in logrotate.d';
      return /^(\/var)?\/tmp(\/|$)/.test(path) ? 'give it an age in tmpfiles.d' : undefined;
    },
  },
  processes: { words: ofContainer('processes'), bound: ofProcesses },
  'page-cache': { words: ofContainer('cached files'), bound: ofProcesses },
  'memory-volume': { words: named('memory volume'), bound: 'set sizeLimit on the emptyDir' },
  'shared-memory': {
    words: ({ name }) => (name === undefined ? 'shared memory' : `shared memory (${name})`),
    bound: (entry, resource) =>
      phrase(ofProcesses, entry, resource) ??
      (entry.owner.kind === 'Path' ? 'mount the tmpfs with a smaller size' : 'lower kernel.shmall'),
  },
  'dead-cgroups': { words: 'pages charged to cgroups that are gone' },
  kernel: { words: ({ name }) => (name === undefined ? 'kernel memory' : `kernel memory (${name})`) },
  zombies: { words: 'zombies', bound: 'give the container an init that reaps, or set shareProcessNamespace' },
  connections: {
    words: ({ owner }) => (owner.kind === 'Pod' ? 'connections' : ''),
    bound: ofProcesses,
  },
  mounts: { words: 'mounts' },
  objects: {
    words: ({ count }) => (count === undefined ? '' : counted(count, 'object')),
    bound: ({ owner }) =>
      owner.kind === 'Resource'
        ? `set count/${owner.name} in a ResourceQuota, for a kind that has namespaces`
        : undefined,
  },
};

function phrase(given: Phrase | undefined, entry: Entry, resource: Accounted): string | undefined {
  return typeof given === 'function' ? given(entry, resource) : given;
}

/** A snapshot from a later release may have a use that this one lacks. */
export function wordsFor(entry: Entry, resource: Accounted): { what: string; bound?: string } {
  const { words, bound } = Object.hasOwn(USES, entry.use) ? USES[entry.use] : { words: entry.use, bound: undefined };
  return { what: phrase(words, entry, resource) ?? '', bound: phrase(bound, entry, resource) };
}
