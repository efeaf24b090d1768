// Runs of bilge with a fault at a chosen moment, and what must hold for all of them.
import { expect } from 'vitest';
import { expectValidReport } from '../../schema.ts';
import { ANY_AGE } from '../node-state.ts';

export interface Tripwire {
  /** Matches a message from bilge to one of its children. The wire trips before that is sent. */
  at?: string;
  nth?: number;
  /** A script, in which `$PPID` is bilge. */
  run?: string;
  /** Moves bilge's clock from the start, and by `jumpMs` ten times a second. The machine's own is never set. */
  shiftMs?: number;
  jumpMs?: number;
}

/** The step has been checked, and its journal entry is written. The first sync is the folder's. */
export const BEFORE_STEP = { at: 'fsyncSync', nth: 2 };
/** The change has been made, and the journal does not know yet. */
export const AFTER_STEP = { at: '"event":"after"' };
export const RECLAIM = ['reclaim', '--yes', '--scope', 'node', ...ANY_AGE];
/** Takes a target. */
export const RELIEVE = ['relieve', '--yes', '--allow', 'remove-image', ...ANY_AGE, '--target'];
export const RESET_UNITS = [...RECLAIM, '--rule', 'failed-systemd-units'];

export function expectNoStackTrace(text: string): void {
  expect(text).not.toMatch(/^\s+at .*:\d+|--verbose shows where|Warning: /m);
}

export function withReport(result) {
  expectNoStackTrace(result.stderr);
  expect(result.stdout, result.stderr).not.toBe('');
  const report = JSON.parse(result.stdout);
  expectValidReport(report);
  return { ...result, report };
}

export async function reportOf(lab, ...args: string[]) {
  return withReport(await lab.bilge(...args, '-o', 'json'));
}

/** Fails unless the wire has tripped. */
export async function tripped(lab, wire: Tripwire, ...args: string[]) {
  const witness = `/tmp/tripped-${crypto.randomUUID()}`;
  const script = 'node --require ./test/e2e/node-faults/tripwire.cjs "$(command -v bilge)" "$@" -o json; exit $?';
  const env = { TRIPWIRE: JSON.stringify({ ...wire, witness }) };
  const result = await lab.run(['bash', '-c', script, 'bash', ...args], { env });
  if (wire.at !== undefined) expect((await lab.run(['test', '-e', witness])).status, result.stdout).toBe(0);
  return result;
}

export async function failedUnits(lab): Promise<number> {
  return Number(await lab.sh(`systemctl list-units 'run-*.scope' --state failed --no-legend | wc -l`));
}

/** The quickest leak to plant and to reclaim: it need not be seen twice. */
export async function failUnits(lab, count: number): Promise<void> {
  await lab.sh(`systemctl reset-failed
    for n in $(seq ${count}); do
      systemd-run --quiet --scope -p DefaultDependencies=no -p RuntimeMaxSec=200ms --description "Kubernetes transient mount for /var/lib/kubelet/pods/$(cat /proc/sys/kernel/random/uuid)/volumes/kubernetes.io~secret/token" sleep 30 &
    done 2>/dev/null; wait`);
  await lab.until(async () => (await failedUnits(lab)) === count);
}

export async function available(lab, field: 'avail' | 'iavail'): Promise<number> {
  return Number(await lab.sh(`df --output=${field} -B1 /var | tail -1`));
}

export async function unusedImages(lab): Promise<string[]> {
  return (await lab.sh(`ctr -n k8s.io images list -q | grep spare- || true`)).split('\n').filter(Boolean);
}
