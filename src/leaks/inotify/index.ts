// inotify's limits are per user, and most of a node runs as root. Once they are used up, whatever next asks for a watch
// fails with "too many open files" or "no space left on device", neither of which is the matter.
import { kubelet, nodePods } from '../../evidence/index.ts';
import { defineSource } from '../../evidence/source.ts';
import { LOOK_AT_PROCESSES } from '../advice.ts';
import { defineLeak, defineRule } from '../define.ts';
import { heldOfLimit, judgeInotify } from './judge.ts';

export const inotifyUse = defineSource({
  name: 'inotify-use',
  role: 'other',
  needs: [kubelet],
  text: { lacks: 'word' },
  load: async () => (await import('./read.ts')).readInotifyUse,
});

export const inotifyExhaustion = defineRule({
  id: 'inotify-exhaustion',
  title: "A user's inotify instances or watches are nearly used up",
  scope: 'node',
  needs: [kubelet, inotifyUse],
  mayBeDenied: [inotifyUse],
  wants: [nodePods],
  thresholds: {
    share: { default: 80, unit: 'percent', description: "From this share of a user's limit it is a finding" },
    criticalShare: { default: 98, unit: 'percent', description: 'From this share it is critical' },
    processShare: {
      default: 50,
      unit: 'percent',
      description: 'One process is a finding from this share of the limit on instances',
    },
  },
  judge: judgeInotify,
});

export default defineLeak({
  rules: [inotifyExhaustion],
  limits: { 'inotify-instances': { heldBy: heldOfLimit }, 'inotify-watches': { heldBy: heldOfLimit } },
  advises: [String.raw`sysctl -w fs\.inotify\.max_user_(?:instances|watches)=[0-9]+`, LOOK_AT_PROCESSES],
});
