import { existsSync } from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { labTools } from '../../lab/availability.mjs';
import { run, stdoutOf, type Result } from '../../lab/process.ts';

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the tests look into objects of some twenty kinds
export type Manifest = Record<string, any>;

const chartFolder = fileURLToPath(new URL('../../../chart', import.meta.url));
export const toolPath = (name: string): string => path.join(labTools, 'bin', name);

export function describeChart(title: string, suite: () => void): void {
  const missing = ['helm', 'promtool'].find((name) => !existsSync(toolPath(name)));
  if (missing && !process.env.LAB_REQUIRED) describe.skip(`${title} (no ${missing}: run npm run lab:install)`, suite);
  else describe(title, suite);
}

/** Neither command contacts a cluster. */
export function helm(command: 'template' | 'lint', values: object, ...flags: string[]): Promise<Result> {
  const subject = command === 'template' ? ['bilge', chartFolder] : [chartFolder];
  return run([toolPath('helm'), command, ...subject, '--namespace', 'ops', '--values', '-', ...flags], {
    input: JSON.stringify(values),
    env: { KUBECONFIG: '/dev/null' },
  });
}

export async function render(values: object = {}, kubeVersion = '1.34.0'): Promise<Manifest[]> {
  const text = stdoutOf('helm template', await helm('template', values, '--kube-version', kubeVersion));
  return parseAllDocuments(text).flatMap((document) => {
    if (document.errors[0]) throw document.errors[0];
    return document.toJS() ?? [];
  });
}

export function named(objects: Manifest[], kind: string, name: string): Manifest | undefined {
  return objects.find((object) => object.kind === kind && object.metadata.name === name);
}

export const EVERYTHING = {
  agent: {
    kubeletRoot: '/data/kubelet',
    reclaim: { rules: ['all'], allow: ['disruptive'], maxActingNodes: 2, pause: '5m' },
    relieve: { enabled: true, targets: ['nodefs.inodesFree>15%'] },
  },
  controller: { reclaim: { rules: ['all'], allow: ['disruptive'] }, trimCronJobs: true },
  admission: {
    cronJobCap: { enabled: true },
    defaults: { activeDeadline: '6h', concurrencyPolicy: 'Forbid', memorySizeLimit: '256Mi' },
  },
  monitoring: { podMonitor: { enabled: true }, alerts: { enabled: true }, dashboard: { enabled: true } },
};
