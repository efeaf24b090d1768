import { posix } from 'node:path';
import { isWithin } from '../../core/node/mount.ts';
import { defineCheck } from '../check.ts';
import { containersOf, type VolumeMount } from '../pod-spec.ts';

export const mountInsideBidirectional = defineCheck({
  id: 'mount-inside-bidirectional',
  title: 'A volume that is mounted inside a Bidirectional one',
  thresholds: {},
  find: (workload) =>
    containersOf(workload).flatMap(({ name, mounts }) => {
      const shared = mounts.filter(({ propagation }) => propagation === 'Bidirectional');
      return mounts.flatMap((inner) => {
        const outer = shared.find(
          ({ mountPath }) => mountPath !== inner.mountPath && isWithin(inner.mountPath, mountPath),
        );
        if (!outer) return [];
        const field = [...inner.path, 'mountPath'];
        const isRedundant = showsSameFolder(outer, inner);
        const elsewhere = shared.some(({ mountPath }) => isWithin(mountPath, '/volumes')) ? '/mnt' : '/volumes';
        return {
          severity: 'warning',
          part: [name, inner.mountPath],
          at: field,
          summary: `Each start of container ${name} leaves ${isRedundant ? 'twice as many' : 'more'} mounts of volume ${inner.volume} on the host.`,
          cause: `${inner.mountPath} is inside Bidirectional volume ${outer.volume} at ${outer.mountPath}, so the mount propagates to the host and stays`,
          fix: {
            field,
            value: elsewhere + inner.mountPath,
            risk: 'manual',
            caveat: isRedundant
              ? 'or remove this mount, since the outer one shows the same folder there'
              : 'point the program at the new path',
          },
          prevention: 'mount nothing inside a volume that has mountPropagation: Bidirectional',
        };
      });
    }),
});

function showsSameFolder(outer: VolumeMount, inner: VolumeMount): boolean {
  const below = posix.relative(outer.mountPath, inner.mountPath);
  return outer.hostPath !== undefined && posix.join(outer.hostPath, below) === inner.hostPath;
}
