import { readFileSync } from 'node:fs';
import { pathFromBytes } from '../../model/path-bytes.ts';
import type { LoopDevice } from '../../model/teardown.ts';
import { listFolder, unlessMissing } from './files.ts';

/** Those that are attached, from sysfs, which asks nothing of the files behind them. */
export function findLoopDevices(): LoopDevice[] {
  return (listFolder('/sys/block') ?? []).flatMap((name) => {
    const file = unlessMissing(() => readFileSync(`/sys/block/${name}/loop/backing_file`, 'latin1'));
    return file ? { device: `/dev/${name}`, file: pathFromBytes(file.replace(/\n$/, '')) } : [];
  });
}
