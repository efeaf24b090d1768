import { uncordon } from '../../actions/index.ts';
import { nodes } from '../../evidence/index.ts';
import { NAME } from '../advice.ts';
import { defineLeak, defineRule } from '../define.ts';
import { judgeLeftoverCordon } from './judge.ts';

export const leftoverCordon = defineRule({
  id: 'leftover-cordon',
  title: 'A node that bilge cordoned for an eviction, and that nobody has opened again',
  scope: 'cluster',
  needs: [nodes],
  mayBeDenied: [nodes],
  actions: [uncordon],
  judge: judgeLeftoverCordon,
});

export default defineLeak({ rules: [leftoverCordon], advises: [`kubectl uncordon ${NAME}`] });
