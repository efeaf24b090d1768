// Preloaded into bilge and its children. The first time that each kind of entry in /proc is read of a process named
// `victim`, that process ends just before the read. /tmp/vanished lists the kinds.
const fs = process.getBuiltinModule('node:fs');

const { appendFileSync, existsSync, readFileSync } = fs;
const kinds = new Set();
let isReaping = false;

function reap(path) {
  const [, pid, entry] = /^\/proc\/(\d+)\/(.+)/.exec(String(path)) ?? [];
  const kind = entry?.replace(/\d+/g, 'N');
  if (!kind || kinds.has(kind) || readFileSync(`/proc/${pid}/comm`, 'utf8') !== 'victim\n') return;
  kinds.add(kind);
  process.kill(Number(pid), 'SIGKILL');
  while (existsSync(`/proc/${pid}`));
  appendFileSync('/tmp/vanished', `${kind}\n`);
}

for (const name of ['openSync', 'opendirSync', 'readdirSync', 'readFileSync', 'readlinkSync', 'statSync']) {
  const real = fs[name];
  fs[name] = (path, ...rest) => {
    if (!isReaping) {
      isReaping = true;
      try {
        reap(path);
      } catch {
        // It had gone already.
      }
      isReaping = false;
    }
    return real(path, ...rest);
  };
}
