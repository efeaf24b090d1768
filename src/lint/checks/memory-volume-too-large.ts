import { listed } from '../../core/prose.ts';
import { formatBytes } from '../../core/quantity.ts';
import { defineCheck, type Fix } from '../check.ts';
import { bytesAt, memoryVolumesOf, quantityOf, sizeLimitUnder } from '../pod-spec.ts';

/** Below this it is the limit that is wrong, as 512m is half a byte. */
const LEAST_MEANT = 2 ** 21;

export const memoryVolumeTooLarge = defineCheck({
  id: 'memory-volume-too-large',
  title: 'A memory emptyDir whose sizeLimit is at or above the memory limit',
  thresholds: {},
  find: (workload) =>
    memoryVolumesOf(workload).flatMap(({ name, path, writers, memoryLimit, limitedBy, isSharedMemory }) => {
      const field = [...path, 'sizeLimit'];
      const sizeLimit = bytesAt(workload.object, ...field);
      if (sizeLimit === undefined || memoryLimit === undefined || sizeLimit < memoryLimit) return [];
      // The size of /dev/shm is what its author found that the program needs.
      const fix: Fix =
        isSharedMemory && limitedBy
          ? {
              field: limitedBy.field,
              value: quantityOf(limitedBy.bytes + sizeLimit),
              risk: 'manual',
              caveat: "that adds the volume's size to the limit; lower the sizeLimit only if `df /dev/shm` shows room",
            }
          : {
              field,
              value: sizeLimitUnder(memoryLimit),
              risk: memoryLimit < LEAST_MEANT ? 'manual' : 'disruptive',
              caveat: 'or raise the memory limit above the sizeLimit',
            };
      return {
        severity: 'warning',
        part: [name],
        at: field,
        summary: `Memory runs out before volume ${name} is full, and its files outlast the restart that follows.`,
        cause: `its sizeLimit is ${formatBytes(sizeLimit)}, and its files count against a memory limit of ${formatBytes(memoryLimit)}`,
        evidence: [`${listed(writers)} can write to it`],
        fix,
        prevention: "set the memory limit to the volume's size plus what the programs need",
      };
    }),
});
