// What the kubelet leaves mounted, or cannot remove, for pods. judge.ts has the plain case, a volume of a pod that has
// ended, and each folder has another rule. They share the verdicts on a mount, the guards and the unmount actions.
import { defineAction } from '../../actions/action.ts';
import { FORCE_UNMOUNT } from '../../core/step.ts';
import { kubelet, leftoverMounts, mounts, nodePods, podFolders, runtime, staticPods } from '../../evidence/index.ts';
import { defineSource } from '../../evidence/source.ts';
import { LOOK_AT_FILES, LOOK_AT_MOUNTS, LOOK_AT_PROCESSES, UNMOUNT } from '../advice.ts';
import { defineLeak, defineRule } from '../define.ts';
import { judgeOrphanedPodDir } from './folders/judge.ts';
import { judgeTerminatedPodVolume } from './judge.ts';
import { judgeOrphanedStagingMount } from './staging/judge.ts';
import type { ForceUnmountStep, RemovePodDirStep, UnmountStagingStep, VolumeStep } from './steps.ts';
import { judgeUnresponsiveMount } from './unresponsive/judge.ts';

export const orphanFolders = defineSource({
  name: 'orphan-folders',
  role: 'other',
  needs: [kubelet, mounts, podFolders, nodePods, staticPods, runtime],
  text: { why: 'own-words', metadata: 'path', filledVolumes: 'path' },
  load: async () => (await import('./folders/read.ts')).readOrphanFolders,
});

const csiDrivers = defineSource({
  name: 'csi-drivers',
  role: 'other',
  needs: [kubelet, nodePods],
  text: { 'csi-drivers': 'word' },
  load: async () => (await import('./staging/read.ts')).readCsiDrivers,
});

const stagingMounts = defineSource({
  name: 'staging-mounts',
  role: 'other',
  needs: [kubelet, mounts, nodePods],
  // This one opens pods' vol_data.json, which that one would take for the kubelet's doing.
  after: [orphanFolders],
  text: { driver: 'word', digest: 'word' },
  load: async () => (await import('./staging/read.ts')).readStagingMounts,
});

export const mountHealth = defineSource({
  name: 'mount-health',
  role: 'other',
  needs: [kubelet, mounts],
  after: [nodePods, staticPods, runtime],
  text: { sign: 'own-words', wchan: 'word', folders: 'path' },
  load: async () => (await import('./unresponsive/read.ts')).readMountHealth,
});

const unmount = defineAction<VolumeStep>({
  name: 'unmount',
  changes: 'node',
  load: async () => (await import('./unmount.action.ts')).prepareUnmount,
});

const detachMount = defineAction<VolumeStep>({
  name: 'detach-mount',
  changes: 'node',
  load: async () => (await import('./unmount.action.ts')).prepareDetachMount,
});

const emptyAndDetach = defineAction<VolumeStep>({
  name: 'empty-and-detach',
  changes: 'node',
  load: async () => (await import('./unmount.action.ts')).prepareEmptyAndDetach,
});

const forceUnmount = defineAction<ForceUnmountStep>({
  name: FORCE_UNMOUNT,
  changes: 'node',
  load: async () => (await import('./unmount.action.ts')).prepareForceUnmount,
});

const removePodDir = defineAction<RemovePodDirStep>({
  name: 'remove-pod-dir',
  changes: 'node',
  load: async () => (await import('./folders/remove-pod-dir.action.ts')).prepareRemovePodDir,
});

const unmountStaging = defineAction<UnmountStagingStep>({
  name: 'unmount-staging',
  changes: 'node',
  load: async () => (await import('./staging/unmount-staging.action.ts')).prepareUnmountStaging,
});

export const unresponsiveMount = defineRule({
  id: 'unresponsive-mount',
  title: 'FUSE and network volumes that are dead or do not answer, and a kubelet that is frozen on one',
  scope: 'node',
  needs: [kubelet, mounts, mountHealth],
  wants: [nodePods, staticPods, runtime],
  actions: [unmount, detachMount, forceUnmount],
  judge: judgeUnresponsiveMount,
});

export const orphanedPodDir = defineRule({
  id: 'orphaned-pod-dir',
  title: 'Folders of vanished pods that the kubelet cannot remove',
  scope: 'node',
  needs: [kubelet, mounts, nodePods, staticPods, runtime, leftoverMounts, orphanFolders],
  yieldsTo: [unresponsiveMount],
  actions: [unmount, detachMount, emptyAndDetach, removePodDir],
  relieves: ['nodefs.available', 'nodefs.inodesFree'],
  explains: { uses: ['empty-dir', 'pod-files'], of: ['gone'] },
  judge: judgeOrphanedPodDir,
});

export const orphanedStagingMount = defineRule({
  id: 'orphaned-staging-mount',
  title: 'CSI volumes that are still staged on a node where no pod uses them',
  scope: 'node',
  needs: [kubelet, mounts, nodePods, stagingMounts],
  wants: [csiDrivers],
  yieldsTo: [unresponsiveMount],
  actions: [unmountStaging],
  judge: judgeOrphanedStagingMount,
});

export const terminatedPodVolume = defineRule({
  id: 'terminated-pod-volume',
  title: 'Volumes that are still mounted for a pod that has finished or no longer exists',
  scope: 'node',
  needs: [kubelet, mounts, nodePods, staticPods, runtime, leftoverMounts],
  wants: [csiDrivers],
  yieldsTo: [unresponsiveMount, orphanedPodDir],
  explains: { uses: ['memory-volume', 'mounts'], of: ['ended', 'gone'] },
  thresholds: {
    criticalMemory: {
      default: 2 ** 30,
      unit: 'bytes',
      description: "One pod's volumes that hold this much memory are critical.",
    },
  },
  actions: [unmount, detachMount, emptyAndDetach],
  relieves: ['memory.available', 'allocatableMemory.available'],
  judge: judgeTerminatedPodVolume,
});

export default defineLeak({
  rules: [terminatedPodVolume, unresponsiveMount, orphanedPodDir, orphanedStagingMount],
  advises: [UNMOUNT, LOOK_AT_MOUNTS, LOOK_AT_PROCESSES, LOOK_AT_FILES],
});
