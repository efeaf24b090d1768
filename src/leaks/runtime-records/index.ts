import { defineAction } from '../../actions/action.ts';
import { kubelet, nodePods, runtime, staticPods } from '../../evidence/index.ts';
import type { Parts } from '../../evidence/snapshot.ts';
import { defineSource } from '../../evidence/source.ts';
import { TEXT } from '../advice.ts';
import { defineLeak, defineRule, shareOf } from '../define.ts';
import { judgeDeadRuntimeRecords, type RemoveRecordsStep } from './judge.ts';

const runtimeRecords = defineSource({
  name: 'runtime-records',
  role: 'other',
  needs: [kubelet, runtime],
  load: async () => (await import('./read.ts')).readRuntimeRecords,
});

const removeRecords = defineAction<RemoveRecordsStep>({
  name: 'remove-records',
  changes: 'node',
  load: async () => (await import('./remove-records.action.ts')).prepareRemoveRecords,
});

export const deadRuntimeRecords = defineRule({
  id: 'dead-runtime-records',
  title: 'Exited containers and stopped sandboxes that pile up in the runtime',
  scope: 'node',
  needs: [kubelet, runtime, nodePods, staticPods],
  wants: [runtimeRecords],
  thresholds: {
    records: {
      default: 1000,
      unit: 'count',
      description: 'From this many records of pods that are gone there is a finding, however small the lists are',
    },
    replyShare: {
      default: 50,
      unit: 'percent',
      description: "From this share of the kubelet's 16 MiB there is a finding, however few the records are",
    },
    settle: {
      default: 5 * 60_000,
      unit: 'duration',
      description: 'Younger records are left to the kubelet whatever --min-age says, as long as it can list them',
    },
  },
  actions: [removeRecords],
  explains: { uses: ['layer'], of: ['gone'] },
  judge: judgeDeadRuntimeRecords,
});

export default defineLeak({
  rules: [deadRuntimeRecords],
  limits: {
    'cri-reply-bytes': {
      heldBy({ held: { containers = 0, sandboxes = 0 } }, limit, { runtime: all }: Partial<Parts>) {
        return shareOf(limit, containers + sandboxes, (all?.containers.length ?? 0) + (all?.sandboxes.length ?? 0));
      },
    },
  },
  advises: [`crictl(?: --runtime-endpoint ${TEXT})? ps --all --label ${TEXT}`, 'crictl rm'],
});
