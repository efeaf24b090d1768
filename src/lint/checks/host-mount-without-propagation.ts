import { defineCheck } from '../check.ts';
import { textAt } from '../fields.ts';
import { containersOf } from '../pod-spec.ts';

const KUBELET_ROOTS = ['/var/lib/kubelet', '/var/lib/k0s/kubelet', '/var/snap/microk8s/common/var/lib/kubelet'];
const ABOVE_POD_VOLUMES = new Set(['/', ...KUBELET_ROOTS.flatMap((root) => [root, `${root}/pods`])]);

export const hostMountWithoutPropagation = defineCheck({
  id: 'host-mount-without-propagation',
  title: "A hostPath of the kubelet's root or / that keeps copies of other pods' mounts",
  thresholds: {},
  find(workload) {
    const { object, podSpec } = workload;
    const runsToAnEnd = (textAt(object, ...podSpec, 'restartPolicy') ?? 'Always') !== 'Always';
    return containersOf(workload).flatMap(({ name, isInit, mounts }) =>
      mounts.flatMap(({ path, hostPath = '', mountPath, volume, propagation }) => {
        if (isInit || propagation !== 'None' || !ABOVE_POD_VOLUMES.has(hostPath)) return [];
        // The API server refuses propagation on a recursively read-only mount.
        if ((textAt(object, ...path, 'recursiveReadOnly') ?? 'Disabled') !== 'Disabled') return [];
        return {
          severity: runsToAnEnd ? 'info' : 'warning',
          part: [name, mountPath],
          at: path,
          summary: `Container ${name} can keep other pods' volumes mounted after the kubelet has unmounted them.`,
          cause: `volume ${volume} is the host's ${hostPath}, mounted with no propagation, so it holds a private copy of each mount that was there at its start`,
          fix: {
            field: [...path, 'mountPropagation'],
            value: 'HostToContainer',
            risk: 'disruptive',
            caveat: 'the container then cannot start on a node where that mount is private',
          },
          prevention: 'mount only the folder that is needed, or let unmounts through with HostToContainer',
        };
      }),
    );
  },
});
