import { kubelet } from '../node/kubelet.ts';
import { mounts } from '../node/mounts.ts';
import { runtime } from '../node/runtime.ts';
import { services } from '../node/services.ts';
import { defineSource, type Source } from '../source.ts';
import { crioMounts } from './crio-mounts.ts';
import { loopDevices } from './loop-devices.ts';
import { nodeFiles } from './node-files.ts';

const podProcesses = defineSource({
  name: 'pod-processes',
  read: (context) => context.host.reader(context)('findPodProcesses'),
});

/** The sources for all the readings of one teardown. */
export function teardownSources(): Source[] {
  // The layout is best known from the running kubelet and its files, which both go.
  let layout: ReturnType<Source['read']> | undefined;
  // A runtime that does not answer would cost its whole deadline at every reading.
  let silence: ReturnType<Source['read']> | undefined;
  return [
    { ...kubelet, read: (context, earlier) => (layout ??= kubelet.read(context, earlier)) },
    services,
    // What pods leave is looked for even where the kubelet root has gone.
    { ...mounts, needs: [] },
    {
      ...runtime,
      after: [],
      read(context, earlier) {
        const reading = silence ?? runtime.read(context, earlier);
        reading.catch(() => {
          silence = reading;
        });
        return reading;
      },
    },
    podProcesses,
    loopDevices,
    nodeFiles,
    crioMounts,
  ];
}
