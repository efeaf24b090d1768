// Pods that ended by themselves, and belong to a pipeline or to nothing. Their logs may be wanted, and a controller may
// take a deleted one for a failed step, so bilge deletes none.
import { formatDuration } from '../../core/duration.ts';
import type { Leak } from '../../core/finding.ts';
import { whyKept } from '../../core/keep.ts';
import { counted, formatCount } from '../../core/prose.ts';
import { kubectlCommand, operand } from '../../core/shell.ts';
import { describeMarks } from '../../evidence/objects/maker.ts';
import { kubectlNameOf, pruningOf } from '../../evidence/objects/pruning.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput } from '../define.ts';
import type { FloodParts, Runs } from './parts.ts';

type Input = RuleInput<Given<never, 'namespaces'> & Pick<FloodParts, 'pods'>, 'age' | 'pods' | 'anyAge' | 'failedJobs'>;

export function judgeRuns(input: Input): Leak[] {
  const { parts, now, minAgeMs, thresholds } = input;
  return (parts.pods.ended?.runs ?? []).flatMap((runs) => {
    const bearers = [{ what: '', keep: parts.namespaces?.find(({ name }) => name === runs.namespace)?.keep }];
    const settled = runs.endedAt.filter((at) => (minAgeMs === 0 || now - at >= minAgeMs) && !whyKept(bearers, at, now));
    const old = settled.filter((at) => now - at >= thresholds.age);
    if (settled.length >= thresholds.anyAge) return describeRuns(runs, settled, input);
    return old.length >= thresholds.pods ? describeRuns(runs, old, input) : [];
  });
}

function describeRuns(runs: Runs, times: number[], { now, origin }: Input): Leak {
  const { namespace, owner, manager, labels, example, endedAt } = runs;
  const tool = pruningOf([owner], labels);
  const maker = manager ?? 'whatever makes them';
  const ago = (at = now): string => `${formatDuration(Math.max(0, now - at))} ago`;
  const describe = (kind: string, name: string): string =>
    kubectlCommand(origin.context, '-n', namespace, 'describe', operand(kind), operand(name));
  const later = endedAt.length - times.length;
  return {
    severity: 'warning',
    subject: owner ? { kind: owner.kind, namespace, name: '*' } : { kind: 'Pod', namespace, name: '*' },
    labels,
    drives: ['count of pods'],
    summary: `Nothing has collected ${counted(times.length, 'finished pod')} ${owner ? `whose owners are of kind ${owner.kind}` : 'with no owner'}.`,
    cause: owner
      ? `a finished pod stays for as long as its ${owner.kind} does, and nothing has pruned those`
      : `${maker} leaves its pods when they end, and pod GC deletes none below its threshold`,
    evidence: [
      `the first ended ${ago(times[0])}, and the last ${ago(times.at(-1))}${later > 0 ? `; ${formatCount(later)} more have ended since` : ''}`,
      ...describeMarks(runs),
    ],
    held: { pods: times.length },
    remedy: {
      summary:
        tool?.prune ??
        (owner
          ? `delete each old ${owner.kind} with its own tool, and its pods and their logs go with it`
          : `delete them, logs included, once you know that ${maker} no longer reads them`),
      steps: [],
      commands: [owner ? describe(kubectlNameOf(owner), owner.name) : describe('pod', example)],
    },
    prevention:
      tool?.setting ??
      (owner
        ? `give each ${owner.kind} a TTL or a history limit, or schedule its tool's pruner`
        : `have ${maker} delete its pods, or run them as Jobs with ttlSecondsAfterFinished`),
  };
}
