import { groupBy } from '../../model/collections.ts';
import type { Leak, Severity, Subject } from '../../model/finding.ts';
import type { Held } from '../../model/held.ts';
import type { Kept } from '../../model/kubelet-tree.ts';
import type { Outcome } from '../../model/outcome.ts';
import { counted, listed } from '../../model/prose.ts';
import { shellCommand } from '../../model/shell.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { defineRule, type Rule } from '../../rules/rule.ts';
import { ESSENTIAL, takeStock, type Stock } from './stock.ts';

interface Remnant {
  subject: Subject;
  summary: string;
  cause: string;
  /** What a person should do. */
  advice: string;
  severity?: Severity;
  commands?: string[];
  evidence?: string[];
  held?: Held;
}

const AGAIN = 'then run bilge teardown again';
const MOST_EXAMPLES = 10;

/** The closing check: what is still Kubernetes' in a reading, and why, going by what was tried. */
export function remnantRule(snapshot: Snapshot, outcomes: readonly Outcome[]): Rule {
  return defineRule({
    id: 'teardown-remnant',
    title: 'What is left of Kubernetes on this node',
    scope: 'node',
    needs: [...ESSENTIAL, 'loop-devices', 'node-files'],
    wants: ['runtime'],
    thresholds: {},
    find() {
      const stock = takeStock(snapshot);
      if (!stock) return { leaks: [] };
      const planned = outcomes.filter(({ outcome }) => outcome === 'planned');
      const reasons = new Map(outcomes.map(({ identity, reason }) => [identity, reason]));
      const why = (identity: string): string => reasons.get(identity) ?? 'teardown did not get to it';
      const remnants =
        planned.length > 0
          ? [notTornDown(stock, planned), ...keptFiles(stock)]
          : [
              ...running(stock, why),
              ...silentRuntime(snapshot),
              ...mounted(stock, why),
              ...detached(outcomes),
              ...files(stock, why),
              ...keptFiles(stock),
            ];
      return { leaks: remnants.map((remnant) => leakOf(remnant, stock)) };
    },
  });
}

function leakOf(
  { advice, commands, severity = 'warning', evidence = [], held = {}, ...rest }: Remnant,
  { parts }: Stock,
): Leak {
  const prevention = 'drain the node before teardown, while its drivers and servers still run';
  return {
    ...rest,
    severity,
    evidence,
    held,
    node: parts.kubelet.nodeName,
    remedy: { summary: advice, steps: [], commands },
    prevention,
  };
}

function at(kind: string, path: string): Subject {
  return { kind, name: path, path };
}

function notTornDown({ parts, volumes, others }: Stock, planned: Outcome[]): Remnant {
  return {
    subject: { kind: 'Node', name: parts.kubelet.nodeName, path: parts.kubelet.root },
    summary: `Kubernetes is still on this node. Removing it takes ${counted(planned.length, 'action')}, listed below.`,
    cause: 'nothing changes without --yes',
    advice: 'run this again with --yes; every pod here is stopped, and loses its emptyDir files and logs',
    held: {
      pods: new Set(parts['pod-processes'].containers.map(({ podUid }) => podUid)).size,
      mounts: volumes.length + others.length,
    },
  };
}

function running({ parts }: Stock, why: (identity: string) => string): Remnant[] {
  const { services, runtime } = parts;
  const kubelet =
    services.pid === undefined ? services.units : services.units.length > 0 ? services.units : ['kubelet'];
  const pods = [...groupBy(parts['pod-processes'].containers, ({ podUid }) => podUid)];
  return [
    ...kubelet.map((name) => ({
      subject: { kind: 'Service', name },
      summary: 'The kubelet has not stopped.',
      cause: why(name),
      advice: `stop it, ${AGAIN}`,
    })),
    ...pods.map(([uid, containers]): Remnant => {
      const { namespace, name = uid } = runtime?.sandboxes.find(({ podUid }) => podUid === uid) ?? {};
      const causes = containers.map(({ containerId, unit }) => why(runtime ? containerId : (unit ?? '')));
      return {
        subject: { kind: 'Pod', namespace, name, uid },
        summary: `It still runs: ${listed(containers.map(({ pid, command }) => `PID ${String(pid)} (${command})`))}.`,
        cause:
          runtime || containers.some(({ unit }) => unit)
            ? listed([...new Set(causes)])
            : 'the runtime does not answer, and bilge signals no process itself',
        advice: `${runtime ? 'a process that waits on a hung mount ends when its server answers, or at a reboot' : 'start the runtime, or end these processes'}; ${AGAIN}`,
        held: { containers: containers.length },
      };
    }),
    ...(runtime?.sandboxes ?? [])
      .filter(({ podUid }) => !pods.some(([uid]) => uid === podUid))
      .map(({ id, namespace, name }) => ({
        subject: { kind: 'Sandbox', namespace, name, uid: id },
        summary: 'The runtime still has this sandbox.',
        cause: why(id),
        advice: `mend the cause, ${AGAIN}`,
      })),
  ];
}

/** A runtime that has been stopped runs nothing, as /proc confirms. One that hangs may yet do anything. */
function silentRuntime({ sources }: Snapshot): Remnant[] {
  const { status, detail = '' } = sources.find(({ name }) => name === 'runtime') ?? {};
  if (status !== 'failed') return [];
  return [
    {
      subject: { kind: 'Runtime', name: 'container runtime' },
      severity: /no such socket|connection refused|socket was not found/.test(detail) ? 'info' : 'warning',
      summary: 'Its records of pods were not removed. A new kubelet removes those that it does not know.',
      cause: detail,
      advice: `if the runtime is staying, restart it, ${AGAIN}`,
    },
  ];
}

function mounted({ parts, volumes, others }: Stock, why: (identity: string) => string): Remnant[] {
  return [
    ...[...volumes, ...others].map(({ path, type }) => ({
      subject: at('Mount', path),
      summary: `This ${type} mount is still there.`,
      cause: why(path),
      advice: `release what holds it, ${AGAIN}`,
      held: { mounts: 1 },
    })),
    ...(parts['loop-devices'] ?? []).map(({ device, file }) => ({
      subject: at('LoopDevice', device),
      summary: `It is still attached to ${file}.`,
      cause: why(device),
      advice: `release what holds it, ${AGAIN}`,
    })),
  ];
}

function detached(outcomes: readonly Outcome[]): Remnant[] {
  return outcomes.flatMap(({ action, target, remains, left }) =>
    action === 'release-mount' && remains !== undefined
      ? {
          subject: at('DetachedMount', target),
          severity: left?.memoryBytes === 0 ? 'info' : 'warning',
          summary: 'It is no longer mounted, but has not been freed.',
          cause: remains,
          advice: 'it goes when its holder ends, or when its server answers again',
          held: left,
        }
      : [],
  );
}

function files({ parts: { kubelet, 'node-files': found } }: Stock, why: (identity: string) => string): Remnant[] {
  const folders = [
    ...(found?.isKubeletRoot && found.root.removable > 0 ? [kubelet.root] : []),
    ...(found?.elsewhere ?? []).map(({ folder }) => folder),
  ];
  return folders.map((folder) => ({
    subject: at('Folder', folder),
    summary: "Some of the kubelet's files are still here.",
    cause: why(folder),
    advice: `mend the cause, ${AGAIN}`,
  }));
}

function keptFiles({ parts: { kubelet, 'node-files': found }, table, volumes }: Stock): Remnant[] {
  const isOwnMount = (path: string): boolean => volumes.some((mount) => mount.path === path);
  const kept = groupBy(found?.root.kept ?? [], ({ why, path }) =>
    why === 'mount' && !isOwnMount(path) && table.at(path).length > 0 ? 'foreign' : why,
  );
  const group = (why: Kept['why'], kind: string, describe: (count: string) => Omit<Remnant, 'subject'>): Remnant[] => {
    const paths = (kept.get(why) ?? []).map(({ path, detail }) => (detail === undefined ? path : `${path}: ${detail}`));
    const more = paths.length > MOST_EXAMPLES ? [`and ${String(paths.length - MOST_EXAMPLES)} more`] : [];
    return paths.length === 0
      ? []
      : [
          {
            subject: at(kind, kubelet.root),
            evidence: [...paths.slice(0, MOST_EXAMPLES), ...more],
            ...describe(counted(paths.length, 'entry', 'entries')),
          },
        ];
  };
  return [
    ...group('data', 'KeptData', (count) => ({
      summary: `Kept: ${count} in the folders of unmounted volumes.`,
      cause: "these may be an application's writes that missed its volume",
      advice: `move what matters elsewhere and delete the rest, ${AGAIN}`,
      commands: [
        shellCommand('find', `${kubelet.root}/pods`, `${kubelet.root}/plugins`, '-xdev', '!', '-type', 'd', '-ls'),
      ],
    })),
    ...group('error', 'UnreadFiles', (count) => ({
      summary: `Could not read ${count}.`,
      cause: 'see the errors below',
      advice: `mend the cause, ${AGAIN}`,
    })),
    ...group('foreign', 'ForeignFiles', (count) => ({
      severity: 'info',
      summary: `Left alone: ${count} in the kubelet root.`,
      cause: "they are not known to be the kubelet's",
      advice: 'delete them if nobody needs them',
    })),
  ];
}
