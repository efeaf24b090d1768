import { groupBy } from '../../model/collections.ts';
import type { Leak, Severity, Subject } from '../../model/finding.ts';
import type { Held } from '../../model/held.ts';
import type { Kept } from '../../model/kubelet-tree.ts';
import type { Outcome } from '../../model/outcome.ts';
import { counted, listed } from '../../model/prose.ts';
import { shellCommand } from '../../model/shell.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { ContainerProcesses } from '../../model/teardown.ts';
import { defineRule, type Rule } from '../../rules/rule.ts';
import { AGAIN, explainer, isUnmeasured, RERUN, type Attempt, type Explain, type Explanation } from './causes.ts';
import { ESSENTIAL, takeStock, type Stock } from './stock.ts';

interface Remnant extends Explanation {
  subject: Subject;
  summary: string;
  severity?: Severity;
  commands?: string[];
  evidence?: string[];
  held?: Held;
}

const UNBLOCK = 'a process that waits on a hung mount ends when its server answers, or at a reboot; wait for that';
const MOST_EXAMPLES = 10;

/** The closing check: what is still Kubernetes' in a reading, and why, going by what was tried. */
export function remnantRule(snapshot: Snapshot, attempt: Attempt): Rule {
  const { outcomes } = attempt;
  return defineRule({
    id: 'teardown-remnant',
    title: 'What is left of Kubernetes on this node',
    scope: 'node',
    needs: [...ESSENTIAL, 'loop-devices', 'node-files', 'crio-mounts'],
    wants: ['runtime'],
    thresholds: {},
    find() {
      const stock = takeStock(snapshot);
      if (!stock) return { leaks: [] };
      const planned = outcomes.filter(({ outcome }) => outcome === 'planned');
      const why = explainer(attempt);
      const remnants =
        planned.length > 0
          ? [notTornDown(stock, planned), ...keptFiles(stock)]
          : [
              ...services(stock, why),
              ...pods(stock, why, attempt),
              ...silentRuntime(snapshot, attempt),
              ...mounted(stock, why),
              ...unclaimed(stock),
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

function explained(explanation: Explanation | undefined, remnant: Omit<Remnant, keyof Explanation>): Remnant[] {
  return explanation ? [{ ...remnant, ...explanation }] : [];
}

function services(
  {
    parts: {
      services: { pid, units },
    },
  }: Stock,
  why: Explain,
): Remnant[] {
  return (pid === undefined || units.length > 0 ? units : ['kubelet']).flatMap((name) => {
    const explanation = why(name, 'stop it');
    const isStuck = explanation?.cause.includes('stuck in the kernel');
    return explained(isStuck ? why(name, UNBLOCK) : explanation, {
      subject: { kind: 'Service', name },
      summary: 'The kubelet has not stopped.',
    });
  });
}

function pods({ parts }: Stock, why: Explain, { stopServices, stoppedBy }: Attempt): Remnant[] {
  const { runtime } = parts;
  const known = new Set([...(runtime?.containers ?? []), ...(runtime?.sandboxes ?? [])].map(({ id }) => id));
  const whyItRuns = ({ containerId, unit }: ContainerProcesses): Explanation | undefined => {
    if (known.has(containerId)) return why(containerId, UNBLOCK);
    if (!runtime && unit !== undefined && stopServices) return why(unit, UNBLOCK);
    if (stoppedBy !== undefined) return why(containerId, UNBLOCK);
    if (runtime)
      return {
        cause: 'the runtime does not list it, and bilge signals no process itself',
        advice: `check --runtime-endpoint, or end these processes, which a hung mount may hold up; ${AGAIN}`,
      };
    return {
      cause: 'the runtime does not answer, and bilge signals no process itself',
      advice: `start the runtime, or ${unit === undefined ? 'end these processes' : 'pass --stop-services'}; ${AGAIN}`,
    };
  };
  const running = groupBy(
    parts['pod-processes'].containers.flatMap((container) => {
      const explanation = whyItRuns(container);
      return explanation ? { ...container, ...explanation } : [];
    }),
    ({ podUid }) => podUid,
  );
  return [
    ...[...running].map(([uid, containers]): Remnant => {
      const { namespace, name = uid } = runtime?.sandboxes.find(({ podUid }) => podUid === uid) ?? {};
      return {
        subject: { kind: 'Pod', namespace, name, uid },
        summary: `It still runs: ${listed(containers.map(({ pid, command }) => `PID ${String(pid)} (${command})`))}.`,
        cause: listed([...new Set(containers.map(({ cause }) => cause))]),
        advice: containers.find(({ advice }) => advice !== RERUN)?.advice ?? RERUN,
        held: { containers: containers.length },
      };
    }),
    ...(runtime?.sandboxes ?? [])
      .filter(({ podUid }) => !running.has(podUid))
      .flatMap(({ id, namespace, name }) =>
        explained(why(id, 'mend the cause'), {
          subject: { kind: 'Sandbox', namespace, name, uid: id },
          summary: 'The runtime still has this sandbox.',
        }),
      ),
  ];
}

/** A runtime that has been stopped runs nothing, as /proc confirms. One that hangs may yet do anything. */
function silentRuntime({ sources }: Snapshot, { stoppedBy }: Attempt): Remnant[] {
  const { status, detail = '' } = sources.find(({ name }) => name === 'runtime') ?? {};
  if (status !== 'failed' || detail === stoppedBy) return [];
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

function mounted({ parts, volumes, others }: Stock, why: Explain): Remnant[] {
  return [
    ...[...volumes, ...others].flatMap(({ path, type }) =>
      explained(why(path, 'release what holds it'), {
        subject: at('Mount', path),
        summary: `This ${type} mount is still there.`,
        held: { mounts: 1 },
      }),
    ),
    ...(parts['loop-devices'] ?? []).flatMap(({ device, file }) =>
      explained(why(device, 'release what holds it'), {
        subject: at('LoopDevice', device),
        summary: `It is still attached to ${file}.`,
      }),
    ),
  ];
}

function unclaimed({ parts }: Stock): Remnant[] {
  return (parts['crio-mounts']?.unclaimed ?? []).map((path) => ({
    subject: at('Mount', path),
    summary: "This container's shared memory is still mounted.",
    cause: "no record says whether it is CRI-O's or Podman's",
    advice: `unless Podman lists that container, unmount it, ${AGAIN}`,
    commands: [shellCommand('podman', 'ps', '--all', '--no-trunc'), shellCommand('umount', path)],
    held: { mounts: 1 },
  }));
}

function detached(outcomes: readonly Outcome[]): Remnant[] {
  return outcomes.flatMap((outcome) => {
    const { action, target, remains, left } = outcome;
    if (action !== 'release-mount' || remains === undefined) return [];
    const isKnown = !isUnmeasured(outcome);
    return {
      subject: at('DetachedMount', target),
      severity: left?.memoryBytes === 0 ? 'info' : 'warning',
      summary: `It is no longer mounted, but ${isKnown ? 'has not' : 'may not have'} been freed.`,
      cause: remains,
      advice: `${isKnown ? '' : 'if anything holds it, '}it goes when its holder ends, or when its server answers again`,
      held: left,
    };
  });
}

function files({ parts: { kubelet, 'node-files': found } }: Stock, why: Explain): Remnant[] {
  const folders = [
    ...(found?.isKubeletRoot && found.root.removable > 0 ? [kubelet.root] : []),
    ...(found?.elsewhere ?? []).map(({ folder }) => folder),
  ];
  return folders.flatMap((folder) =>
    explained(why(folder, 'mend the cause'), {
      subject: at('Folder', folder),
      summary: "Some of the kubelet's files are still here.",
    }),
  );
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
