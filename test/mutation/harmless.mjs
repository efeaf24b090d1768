/** Conditions that no test misses and that cannot let a change through: by file, then by function and text. */
export const HARMLESS = {
  'src/actions/eviction/cordon.ts': {
    'update: error instanceof ApiError': 'it narrows a type; no other error has a status',
  },
  'src/engine/lock.ts': {
    '#contend: silentMs >= 2 * BEAT_MS': 'it ends the wait for a lock that cannot be taken over',
    '#hold: this.whyLost()': 'it only stops the heartbeat; each change asks again',
  },
  'src/engine/lock/file.ts': {
    "constructor: codeOf(error) !== 'EROFS'": 'flock holds as well on a file that is opened for reading',
    'constructor: !lstatSync(path, { throwIfNoEntry: false })': 'it chooses which of two errors is shown',
  },
  'src/lint/fix/index.ts': { 'fixFiles: changes.length === 0': 'it spares a reading of a file that gets no edit' },
  'src/lint/fix/proof.ts': {
    'accept: groups.length === 0': 'it spares a proof of nothing',
    'accept: reread > MOST_REREAD_BYTES': 'it bounds the time; every edit is still proved',
  },
  'src/engine/signal-gauge.ts': { 'read: !reading': 'the step fails either way; it gives the error its words' },
};
