import { listed } from '../../core/prose.ts';
import { formatBytes } from '../../core/quantity.ts';
import { defineCheck, type Fix } from '../check.ts';
import { textAt } from '../fields.ts';
import { memoryVolumesOf, quantityOf, RUNTIME_SHM_BYTES, sizeLimitUnder, type MemoryVolume } from '../pod-spec.ts';

/** These are in memory to keep a few small files off the disk. */
const SMALL_BY_NAME = /(^|-)(cert(ificate)?|tls|secret|token|key|cred(ential)?|identity|sock(et)?|conf(ig)?)s?(-|$)/;

export const memoryVolumeWithoutLimit = defineCheck({
  id: 'memory-volume-without-limit',
  title: 'A memory emptyDir with no sizeLimit',
  thresholds: {},
  find: (workload) =>
    memoryVolumesOf(workload).flatMap((volume) => {
      const { name, path, writers, memoryLimit } = volume;
      const sizeLimit = textAt(workload.object, ...path, 'sizeLimit');
      if (sizeLimit !== undefined && parseFloat(sizeLimit) !== 0) return [];
      return {
        severity: memoryLimit === undefined && !isSmall(volume) ? 'warning' : 'info',
        part: [name],
        at: path,
        summary:
          memoryLimit === undefined
            ? `Files in volume ${name} can take all of the node's memory.`
            : `Files in volume ${name} can take all ${formatBytes(memoryLimit)} of the memory limit, and they outlast a restart.`,
        cause: `it is a memory emptyDir with no sizeLimit${memoryLimit === undefined ? ', and a writer has no memory limit' : ''}`,
        evidence: [`${listed(writers)} can write to it`],
        fix: { field: [...path, 'sizeLimit'], ...sizeFor(volume) },
        prevention: 'give every memory emptyDir a sizeLimit well below the memory limit',
      };
    }),
});

function isSmall({ name, isSharedMemory }: MemoryVolume): boolean {
  return SMALL_BY_NAME.test(name) && !isSharedMemory;
}

function sizeFor(volume: MemoryVolume): Omit<Fix, 'field'> {
  const { memoryLimit, memoryRequest, isSharedMemory } = volume;
  const caveat = isSharedMemory
    ? 'choose more than `df /dev/shm` shows at the busiest time, since a program that fills it crashes'
    : 'choose a size that holds its files';
  // Nothing says how much it needs, so the guess is on the large side.
  if (memoryLimit === undefined)
    return {
      value: isSmall(volume) ? '64Mi' : quantityOf(Math.max(2 ** 30, memoryRequest)),
      risk: 'disruptive',
      caveat,
    };
  if (!isSharedMemory || memoryLimit >= 4 * RUNTIME_SHM_BYTES)
    return { value: sizeLimitUnder(memoryLimit), risk: 'disruptive', caveat };
  return {
    value: quantityOf(2 * RUNTIME_SHM_BYTES),
    risk: 'manual',
    caveat: `raise the memory limit to ${quantityOf(4 * RUNTIME_SHM_BYTES)} or more with it, or remove the volume if the runtime's own 64 MiB will do`,
  };
}
