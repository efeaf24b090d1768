import { defineAction } from '../../actions/action.ts';
import { kubelet, mounts, nodePods } from '../../evidence/index.ts';
import { defineSource } from '../../evidence/source.ts';
import { LOOK_AT_UNIT } from '../advice.ts';
import { defineLeak, defineRule, limitOn } from '../define.ts';
import { judgeDeadUnits } from './judge-dead.ts';
import { judgeFailedUnits } from './judge-failed.ts';
import { CRITICAL_SHARE, type DaemonReloadStep, type ResetFailedStep } from './systemd.ts';

export const systemd = defineSource({
  name: 'systemd',
  role: 'other',
  needs: [kubelet],
  text: { version: 'path' },
  load: async () => (await import('./read.ts')).readSystemd,
});

const failedUnits = defineSource({
  name: 'failed-units',
  role: 'other',
  needs: [systemd],
  load: async () => (await import('./read.ts')).readFailedUnits,
});

const deadUnits = defineSource({
  name: 'dead-units',
  role: 'other',
  needs: [systemd],
  after: [mounts],
  load: async () => (await import('./read.ts')).readDeadUnits,
});

const lastReload = defineSource({
  name: 'last-reload',
  role: 'other',
  needs: [systemd],
  text: { systemd: 'path' },
  load: async () => (await import('./reload.ts')).readLastReload,
});

const podStarts = defineSource({
  name: 'pod-starts',
  role: 'other',
  needs: [deadUnits],
  after: [nodePods, lastReload],
  load: async () => (await import('./read.ts')).readPodStarts,
});

const reloadHazards = defineSource({
  name: 'reload-hazards',
  role: 'other',
  needs: [deadUnits],
  text: { 'reload-hazards': 'own-words' },
  load: async () => (await import('./reload.ts')).readHazardsIfDue,
});

const daemonReload = defineAction<DaemonReloadStep>({
  name: 'daemon-reload',
  changes: 'node',
  load: async () => (await import('./daemon-reload.action.ts')).prepareDaemonReload,
});

const resetFailed = defineAction<ResetFailedStep>({
  name: 'reset-failed',
  changes: 'node',
  load: async () => (await import('./reset-failed.action.ts')).prepareResetFailed,
});

export const deadSystemdUnits = defineRule({
  id: 'dead-systemd-units',
  title: 'Units that systemd keeps for mounts that have gone',
  scope: 'node',
  needs: [kubelet, mounts, systemd, deadUnits],
  wants: [reloadHazards, lastReload, nodePods, podStarts],
  thresholds: {
    units: { default: 10, unit: 'count', description: 'How many dead units make a leak' },
    criticalShare: CRITICAL_SHARE,
    reloadInterval: { default: 10 * 60_000, unit: 'duration', description: 'The least time between two reloads' },
    retryAfter: {
      default: 24 * 3_600_000,
      unit: 'duration',
      description: 'The least time after a reload that cleared nothing',
    },
  },
  actions: [daemonReload],
  judge: judgeDeadUnits,
});

export const failedSystemdUnits = defineRule({
  id: 'failed-systemd-units',
  title: 'Failed scopes and mount units that Kubernetes or the runtime left in systemd',
  scope: 'node',
  needs: [kubelet, systemd, failedUnits],
  wants: [nodePods],
  thresholds: {
    units: {
      default: 10,
      unit: 'count',
      description: 'From this many failed units it is a warning, and below it info',
    },
    criticalShare: CRITICAL_SHARE,
  },
  actions: [resetFailed],
  judge: judgeFailedUnits,
});

export default defineLeak({
  rules: [deadSystemdUnits, failedSystemdUnits],
  limits: { 'systemd-units': limitOn('units') },
  advises: [LOOK_AT_UNIT, 'systemctl show --property [A-Za-z,]+'],
});
