import { deletedFiles, kubelet, nodePods } from '../../evidence/index.ts';
import { LOOK_AT_FILES, LOOK_AT_UNIT } from '../advice.ts';
import { defineLeak, defineRule } from '../define.ts';
import { judgeDeletedOpenFiles } from './judge.ts';

export const deletedOpenFiles = defineRule({
  id: 'deleted-open-files',
  title: 'Space held by deleted files that a process still has open or mapped',
  scope: 'node',
  needs: [kubelet, deletedFiles],
  wants: [nodePods],
  thresholds: {
    bytes: { default: 32 * 2 ** 20, unit: 'bytes', description: 'A holder is reported from this much' },
  },
  explains: { uses: ['deleted-files'] },
  judge: judgeDeletedOpenFiles,
});

export default defineLeak({
  rules: [deletedOpenFiles],
  advises: [LOOK_AT_FILES, String.raw`find /proc/\d+/fd /proc/\d+/map_files -lname '\* \(deleted\)' -ls`, LOOK_AT_UNIT],
});
