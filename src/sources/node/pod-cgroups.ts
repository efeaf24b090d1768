import { cgroupHierarchies } from '../../model/node-processes.ts';
import { Absent, defineSource } from '../source.ts';

export const podCgroups = defineSource({
  name: 'pod-cgroups',
  needs: ['kubelet', 'mounts'],
  read({ host, signal }, { mounts }) {
    const hierarchies = cgroupHierarchies(mounts);
    if (hierarchies.length === 0) throw new Absent('no cgroups are mounted under /sys/fs/cgroup');
    return host.reader({ signal })('listPodCgroups', hierarchies);
  },
});
