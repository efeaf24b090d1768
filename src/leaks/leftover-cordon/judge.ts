import { uncordoningOf } from '../../actions/eviction/step.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Leak, Remedy } from '../../core/finding.ts';
import { kubectlCommand, operand } from '../../core/shell.ts';
import { CORDON_ANNOTATION, isHeld, type OwnCordon } from '../../evidence/cluster/cordon.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput, RuleResult } from '../define.ts';

export function judgeLeftoverCordon({ parts, origin, now }: RuleInput<Given<'nodes'>>): RuleResult {
  const cordoned = parts.nodes.flatMap(({ name, cordon }) => (cordon ? { name, cordon } : []));
  return {
    leaks: cordoned.map(({ name, cordon }) => describeCordon(name, cordon, now, origin.context)),
    spared: cordoned
      .filter(({ cordon }) => isHeld(cordon, now))
      .map(({ name, cordon }) => ({
        identity: uncordoningOf(name, cordon).identity,
        reason: 'the run that cordoned it may still be going',
      })),
  };
}

function describeCordon(name: string, cordon: OwnCordon, now: number, context: string | undefined): Leak {
  const wait: Remedy = {
    summary: `the run that set it may still be going: bilge can lift it in ${formatDuration((cordon.heldUntil ?? now) - now)}, or you can once that run has ended`,
    steps: [],
    commands: [kubectlCommand(context, 'uncordon', operand(name))],
  };
  return {
    severity: 'warning',
    node: name,
    subject: { kind: 'Node', name },
    summary: `This node takes no new pods: bilge cordoned it ${formatDuration(Math.max(0, now - cordon.since))} ago.`,
    cause: 'relieve cordons a node before it evicts, so that the pod does not come straight back',
    evidence: [`its annotation ${CORDON_ANNOTATION} was set with the cordon, and nobody else has set one since`],
    held: {},
    remedy: isHeld(cordon, now) ? wait : liftOf(name, cordon),
    prevention: 'uncordon a relieved node once the evicted pods run elsewhere',
  };
}

function liftOf(name: string, cordon: OwnCordon): Remedy {
  const steps = [uncordoningOf(name, cordon)];
  return { summary: 'uncordons the node; an evicted pod that has found no other may come back', steps };
}
