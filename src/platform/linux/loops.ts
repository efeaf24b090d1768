// Loop devices belong to the kernel, and so to every node in a container on it. These run in a worker.
import { fstatSync, readFileSync } from 'node:fs';
import type { FileIdentity, LoopDevice } from '../../core/node/loop.ts';
import { pathFromBytes } from '../../core/path-bytes.ts';
import { listFolder, tolerating } from './files.ts';
import { libcCall } from './libc.ts';

const LOOP_GET_STATUS64 = 0x4c05;
const STATUS = { bytes: 232, nameAt: 56, nameBytes: 64 };

const ioctl = libcCall('ioctl', 'int ioctl(int, unsigned long, void *)');
/** ENODEV is an attribute that goes between its opening and its reading. */
const unlessMissing = tolerating('ENOENT', 'ENOTDIR', 'ENODEV');

/** The loop devices that are attached, from sysfs, which asks nothing of the files behind them. */
export function findLoopDevices(): LoopDevice[] {
  return (listFolder('/sys/block') ?? []).flatMap((name) => {
    const file =
      name.startsWith('loop') && unlessMissing(() => readFileSync(`/sys/block/${name}/loop/backing_file`, 'latin1'));
    if (!file) return [];
    return {
      device: `/dev/${name}`,
      file: pathFromBytes(file.replace(/\n$/, '')),
      numbers: numbersOf(`/sys/block/${name}`, name),
    };
  });
}

function numbersOf(folder: string, name: string): string[] {
  const own = unlessMissing(() => readFileSync(`${folder}/dev`, 'latin1').trim());
  const partitions = (listFolder(folder) ?? []).filter((entry) => entry.startsWith(`${name}p`));
  return [
    ...(own === undefined ? [] : [own]),
    ...partitions.flatMap((partition) => numbersOf(`${folder}/${partition}`, partition)),
    ...(listFolder(`${folder}/holders`) ?? []).flatMap((holder) => numbersOf(`/sys/block/${holder}`, holder)),
  ];
}

/**
 * What an open loop device is attached to, with the start of the path that it was given. Undefined if it is attached to
 * nothing, or the descriptor is not the device with this number.
 */
export function backingOf(descriptor: number, number: string): (FileIdentity & { name: string }) | undefined {
  const stats = fstatSync(descriptor, { bigint: true });
  if (!stats.isBlockDevice() || deviceNumberOf(stats.rdev) !== number) return undefined;
  const status = Buffer.alloc(STATUS.bytes);
  return tolerating('ENXIO')(() => {
    ioctl(descriptor, LOOP_GET_STATUS64, status);
    const [device = 0n, inode = 0n] = new BigUint64Array(status.buffer, status.byteOffset, 2);
    const [name = ''] = status.toString('latin1', STATUS.nameAt, STATUS.nameAt + STATUS.nameBytes).split('\0');
    return { device: deviceNumberOf(device), inode: String(inode), name: pathFromBytes(name) };
  });
}

/** As `major:minor`. The kernel has 12 bits of the one and 20 of the other. */
export function deviceNumberOf(device: bigint): string {
  return `${(device >> 8n) & 0xfffn}:${(device & 0xffn) | ((device >> 12n) & 0xfff00n)}`;
}
