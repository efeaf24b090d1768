// The kubelet keeps each raw block volume open with a loop device, one for each pod, and finds it again by its file's
// path. When the path has changed, or the kubelet has forgotten the pod, the loop device stays and so does the volume.
import { defineAction } from '../../actions/action.ts';
import { kubelet, mounts, nodePods, runtime, staticPods } from '../../evidence/index.ts';
import { defineSource } from '../../evidence/source.ts';
import { LOOK_AT_FILES } from '../advice.ts';
import { defineLeak, defineRule } from '../define.ts';
import { judgeLeakedLoopDevices, type ReleaseLoopStep } from './judge.ts';

/** Those whose path is, or may have been, one of a kubelet's. */
const blockLoops = defineSource({
  name: 'block-loops',
  role: 'resource',
  needs: [kubelet, mounts],
  text: { numbers: 'word', volume: 'word' },
  load: async () => (await import('./read.ts')).readBlockLoops,
});

/** Those that are proven to be this kubelet's, and that no running pod accounts for. */
export const leakedLoops = defineSource({
  name: 'leaked-loops',
  role: 'other',
  needs: [kubelet, mounts, blockLoops, nodePods, staticPods, runtime],
  text: { numbers: 'word', volume: 'word', inUse: 'own-words', givenPath: 'path' },
  load: async () => (await import('./read.ts')).readLeakedLoops,
});

const releaseLoop = defineAction<ReleaseLoopStep>({
  name: 'release-loop',
  changes: 'node',
  load: async () => (await import('./release-loop.action.ts')).prepareReleaseLoop,
});

export const leakedLoopDevices = defineRule({
  id: 'leaked-loop-devices',
  title: 'Loop devices that keep the raw block volume of a pod that has ended',
  scope: 'node',
  needs: [leakedLoops, nodePods],
  mayBeDenied: [leakedLoops],
  actions: [releaseLoop],
  judge: judgeLeakedLoopDevices,
});

export default defineLeak({ rules: [leakedLoopDevices], advises: [LOOK_AT_FILES] });
