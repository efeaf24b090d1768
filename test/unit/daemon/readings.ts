// Readings and reports for the daemons' tests.
import { buildReport } from '../../../src/report/build.ts';

export const START = Date.parse('2026-01-01T00:00:00Z');
export const MINUTE = 60_000;

export function finding(id: string, { steps = ['a'], ...rest }: Record<string, unknown> & { steps?: string[] } = {}) {
  return {
    id,
    rule: 'terminated-pod-volume',
    severity: 'warning',
    node: 'node-1',
    subject: { kind: 'Pod', namespace: 'default', name: `pod-${id}` },
    summary: 'It still has a mount.',
    cause: 'it is busy',
    evidence: [],
    held: { memoryBytes: 1000 },
    remedy: {
      summary: 'unmounts it',
      steps: steps.map((identity) => ({ action: 'unmount', risk: 'safe', target: identity, identity })),
    },
    prevention: 'close files',
    ...rest,
  };
}

export function reading({ minute = 0, findings = [], limits = [], status = 'ran' } = {}) {
  const sources = status === 'blind' ? [{ name: 'node-pods', status: 'failed', detail: 'the API is down' }] : [];
  return {
    snapshot: { takenAt: START + minute * MINUTE, origin: { scopes: ['node'] }, sources, parts: {} },
    findings,
    excluded: [],
    limits,
    spared: [],
    rules: [{ id: 'terminated-pod-volume', status }],
  };
}

export function reportOf(options = {}) {
  return buildReport(reading(options), { command: 'agent', flags: ['--node', 'node-1'] });
}

export const quietLog = { debug() {}, info() {}, warn() {}, error() {} };
