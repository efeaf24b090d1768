// What may be removed under a kubelet root. Anything that is not known to be the kubelet's is kept.

export type Treatment =
  /** The kubelet's own, or a pod's scratch space: it goes with all that is in it. */
  | 'scratch'
  /** Folders that the kubelet or a plugin made. Sockets and symlinks in them go; files stay. */
  | 'structure'
  /** Deep in a driver's own folder, where some keep their volumes. Sockets and empty folders go. */
  | 'driver'
  /** Where a persistent or unknown volume was mounted. Only empty folders go: a file is a write that missed the volume. */
  | 'volume'
  /** As `volume`, but the mount point may be an empty file. */
  | 'mount point'
  /** Goes last, and only if nothing beside it stayed: without it, the kubelet cannot release the volume. */
  | 'metadata'
  | 'foreign';

/** Something that a removal leaves in place. */
export interface Kept {
  path: string;
  /** `data`: a file in a volume's folder. `foreign`: not known to be the kubelet's. `error`: see `detail`. */
  why: 'data' | 'mount' | 'foreign' | 'error';
  detail?: string;
}

export interface TreeSurvey {
  /** How many entries a removal would take, or took. A scratch folder counts as one. */
  removable: number;
  kept: Kept[];
}

const OWN_IN_ROOT =
  /^(pki|device-plugins|pod-resources|plugins_registry|plugin-containers|image_manager|\w+_state|\.\d+|(instance-)?config\.yaml|config\.json|kubeadm-flags\.env|(bootstrap-)?kubeconfig)$/;
const EPHEMERAL_PLUGIN = /^kubernetes\.io~(empty-dir|secret|configmap|projected|downward-api|git-repo)$/;

/** `names` is a path below the root, split. */
export function treatmentOf(names: readonly string[]): Treatment {
  const [top = '', ...rest] = names;
  if (top === 'pods') return inPods(rest);
  if (top === 'plugins') return inPlugins(rest);
  // The kubelet makes these folders, and people fill them.
  if (top === 'checkpoints' || top === 'seccomp') return 'volume';
  return OWN_IN_ROOT.test(top) ? 'scratch' : 'foreign';
}

/** Metadata, or the folder in which a raw block volume keeps it, beside its mount points. */
export function goesLast(names: readonly string[]): boolean {
  const isBlockMetadata = /^plugins\/kubernetes\.io\/csi\/volumeDevices\/[^/]+\/data$/.test(names.join('/'));
  return isBlockMetadata || treatmentOf(names) === 'metadata';
}

function inPods([, area, ...rest]: string[]): Treatment {
  switch (area) {
    case undefined:
      return 'structure';
    case 'containers':
    case 'etc-hosts':
    case 'plugins':
      return 'scratch';
    case 'volumes':
      return inVolumes(rest);
    case 'volume-subpaths':
      return rest.length === 3 ? 'mount point' : 'volume';
    case 'volumeDevices':
      return 'structure';
    default:
      return 'foreign';
  }
}

function inVolumes([plugin = '', volume, ...rest]: string[]): Treatment {
  if (volume === undefined) return 'volume';
  if (EPHEMERAL_PLUGIN.test(plugin)) return 'scratch';
  return plugin === 'kubernetes.io~csi' && rest.join('/') === 'vol_data.json' ? 'metadata' : 'volume';
}

function inPlugins(names: string[]): Treatment {
  const path = names.join('/');
  if (/^kubernetes\.io\/csi\/volumeDevices\/[^/]+\/data\/vol_data\.json$/.test(path)) return 'metadata';
  if (/^kubernetes\.io\/csi\/(?!volumeDevices\/)[^/]+\/[^/]+\/vol_data\.json$/.test(path)) return 'metadata';
  if (/^kubernetes\.io\/csi\/volumeDevices\/(publish\/[^/]+|[^/]+\/dev)\/[^/]+$/.test(path)) return 'mount point';
  if (/^kubernetes\.io\/[^/]+\/volumeDevices\/[^/]+\/[^/]+$/.test(path)) return 'mount point';
  if (names[0] === 'kubernetes.io' || names.includes('globalmount')) return 'volume';
  return names.length > 2 ? 'driver' : 'structure';
}
