// Reads deleted files three times as an agent does: at first, after a new one is held, and after UNIT has let go of its own.
import { execFileSync } from 'node:child_process';
import { openSync, rmSync, writeFileSync } from 'node:fs';
import { readDeletedFiles } from '../../src/evidence/deleted-files/read.ts';
import { Host } from '../../src/platform/host.ts';

const host = new Host({});
const context = { host, signal: new AbortController().signal, note: () => {}, watch: {}, youngestMs: 600_000 };
const read = async () =>
  Object.fromEntries((await readDeletedFiles(context, {})).map(({ path, holders }) => [path, holders]));
try {
  const first = await read();
  writeFileSync('/var/late', Buffer.alloc(2 ** 21, 1));
  openSync('/var/late', 'r');
  rmSync('/var/late');
  const followed = await read();
  execFileSync('systemctl', ['stop', process.argv[2]]);
  console.log(JSON.stringify({ first, followed, released: await read() }));
} finally {
  await host.close();
}
