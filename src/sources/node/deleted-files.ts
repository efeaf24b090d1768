import { defineSource } from '../source.ts';

/** Programs keep small, unlinked files on purpose, as locks and scratch space. */
const LEAST_BYTES = 2 ** 20;

export const deletedFiles = defineSource({
  name: 'deleted-files',
  needs: ['kubelet'],
  read({ host, signal, note }) {
    if (process.geteuid?.() !== 0) note("only root sees the files of other users' processes");
    return host.reader({ signal, deadlineMs: 30_000 })('findDeletedFiles', LEAST_BYTES);
  },
});
