// Prints how `umount` of the given mount point ends while a walker has it open, and afterwards.
import { spawnSync } from 'node:child_process';
import { openBare } from '../../src/platform/linux/bare-mount.ts';
import { readMounts } from '../../src/platform/linux/mount-table.ts';

const mount = (await readMounts()).find(({ path }) => path === process.argv[2])!;
const unmounts = () => spawnSync('umount', [mount.path]).status === 0;
const open = openBare(mount);
const during = unmounts();
open.close();
console.log(JSON.stringify({ isBare: open.isBare, during, after: unmounts() }));
