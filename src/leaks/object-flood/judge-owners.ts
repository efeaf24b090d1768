import { groupBy } from '../../core/collections.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Leak, Severity } from '../../core/finding.ts';
import { describeObject, sharedLabels } from '../../core/object.ts';
import { formatCount, listed } from '../../core/prose.ts';
import { kubectlCommand, operand } from '../../core/shell.ts';
import { countOf, describeMarks, type Maker } from '../../evidence/objects/maker.ts';
import { kubectlNameOf, pruningOf } from '../../evidence/objects/pruning.ts';
import type { RuleResult } from '../define.ts';
import { pilesIn, type OwnerInput, type Pile } from './piles.ts';
import { LARGEST_NAMED, type History } from './stock.ts';

interface Diagnosis {
  cause: string;
  remedy: string;
  prevention: string;
  /** What to `kubectl get`, besides the objects. */
  lookAt?: string;
}

/** In multiples of the threshold. */
const WARNING_REVISIONS = 5;
const WARNING_NUMBERED = 10;
/** A Deployment may meet one or two by chance. */
const LOOPING_COLLISIONS = 10;
/** For each object, on average. */
const LOOPING_MS = 60_000;
/** What is lost with an object of these kinds. */
const LOSSES: [resource: RegExp, loss: string][] = [
  [/^persistentvolumeclaims$/, "deleting a claim deletes its volume's data, unless the reclaim policy is Retain"],
  [/^namespaces$/, "deleting a namespace deletes all that is in it, its volumes' data included"],
  [/^[^.]*(snapshot|backup)/, 'deleting one may delete the copy of the data that it stands for'],
];

export function judgeOwnerFlood(input: OwnerInput): RuleResult {
  const piles = pilesIn(input).sort((a, b) => countOf(b.makers) - countOf(a.makers));
  // One maker that floods several kinds is one cause.
  const bySubject = groupBy(piles, ({ subject }) => subject.uid ?? describeObject(subject));
  return { leaks: [...bySubject.values()].flatMap(([pile, ...more]) => (pile ? describePile(pile, more, input) : [])) };
}

/** "Deployment shop/cart", "the field manager helm" */
export function nameMaker({ namespace, owner, release, manager, pattern, merged }: Maker): string {
  if (owner)
    return merged ? `${formatCount(merged)} owners of kind ${owner.kind}` : describeObject({ ...owner, namespace });
  if (release !== undefined)
    return merged ? `${formatCount(merged)} releases` : describeObject({ kind: 'release', namespace, name: release });
  const who = manager === undefined ? 'something' : `the field manager ${manager}`;
  return `${who}, as ${namespace === undefined ? '' : `${namespace}/`}${pattern}`;
}

function describePile(pile: Pile, more: Pile[], input: OwnerInput): Leak {
  const { now, origin, parts } = input;
  const { stock, subject, makers } = pile;
  const [first] = makers;
  const amountOf = ({ stock, makers }: Pile): string =>
    `${stock.isSample ? 'at least ' : ''}${formatCount(countOf(makers))} ${stock.resource}`;
  const history = parts['maker-details'].histories.find(({ uid }) => uid === subject.uid);
  const { cause, remedy, prevention, lookAt } = diagnose(pile, history);
  const loss = LOSSES.find(([resource]) => resource.test(stock.resource))?.[1];
  const labels = sharedLabels(makers);
  const oldestAt = makers.reduce((time, maker) => Math.min(time, maker.oldestAt), now);
  const newestAt = makers.reduce((time, maker) => Math.max(time, maker.newestAt), 0);
  const kubectl = (...words: string[]): string =>
    kubectlCommand(origin.context, ...(first.namespace === undefined ? [] : ['-n', first.namespace]), ...words);
  const largest = makers.slice(0, LARGEST_NAMED).map((maker) => `${formatCount(maker.count)} by ${nameMaker(maker)}`);
  return {
    severity: severityOf(pile, input),
    subject,
    labels,
    drives: [pile, ...more].map(({ stock }) => `count of ${stock.resource}` as const),
    summary: `${amountOf(pile).replace(/^a/, 'A')} ${first.naming === 'revision' ? 'are kept as revisions' : 'have piled up'}, ${whose(pile)}.`,
    cause,
    evidence: [
      ...(makers.length > 1 ? [`the most: ${largest.join('; ')}`] : []),
      `the oldest was made ${formatDuration(now - oldestAt)} ago, and the newest ${formatDuration(Math.max(0, now - newestAt))} ago`,
      ...describeMarks({ ...first, labels }),
      ...(more.length > 0 ? [`also ${listed(more.map(amountOf))}`] : []),
    ],
    held: { objects: countOf([pile, ...more].flatMap((each) => each.makers)) },
    remedy: {
      summary: loss ? `${remedy}; ${loss}` : remedy,
      steps: [],
      commands: [
        ...(first.owner ? [kubectl('describe', operand(kubectlNameOf(first.owner)), operand(first.owner.name))] : []),
        ...(lookAt ? [kubectlCommand(origin.context, 'get', lookAt)] : []),
        `${kubectl('get', '--chunk-size', '20', '--', stock.resource)} | head -n 20`,
      ],
    },
    prevention,
  };
}

function whose({ makers: [first, ...others] }: Pile): string {
  if (others.length === 0) return `made by ${nameMaker(first)}`;
  const count = formatCount(others.length + 1);
  if (first.owner) return `made by ${count} owners of kind ${first.owner.kind}`;
  if (first.release !== undefined) return `made by ${count} releases`;
  return `made by ${first.manager === undefined ? 'something' : `the field manager ${first.manager}`}`;
}

function severityOf({ makers: [{ naming, owner }], ofItsSort }: Pile, { thresholds }: OwnerInput): Severity {
  if (naming === 'revision') return ofItsSort >= WARNING_REVISIONS * thresholds.revisions ? 'warning' : 'info';
  const mayBeInventory = naming === 'numbered' && !owner && ofItsSort < WARNING_NUMBERED * thresholds.objects;
  return mayBeInventory ? 'info' : 'warning';
}

function diagnose({ stock, makers, stalled }: Pile, history: History | undefined): Diagnosis {
  const [{ owner, naming, manager, count, oldestAt, newestAt }] = makers;
  if (stalled !== undefined) {
    return {
      cause: `${manager ?? 'whatever makes them'} leaves its namespaces behind, and ${formatCount(stalled)} of them have pods that do not start`,
      remedy: 'delete those whose test or run is over, with all that is in them',
      prevention: 'have each run delete its namespace even when it fails, and sweep old ones by a label',
    };
  }
  const { limit, collisions = 0 } = history ?? {};
  if (collisions >= LOOPING_COLLISIONS) {
    return {
      cause: `something, such as a mutating webhook, changes each new ReplicaSet's template, so the Deployment does not know it and makes another; it counts ${formatCount(collisions)} hash collisions`,
      remedy: 'stop what changes the ReplicaSets; the Deployment prunes them once a rollout completes',
      prevention: "have mutating webhooks change pods or the Deployment, and never a Deployment's ReplicaSets",
      lookAt: 'mutatingwebhookconfigurations',
    };
  }
  if (limit !== undefined && count > 2 * (limit + 1)) {
    return {
      cause: `its revisionHistoryLimit of ${limit} applies only when a rollout completes, and its template keeps changing before one does`,
      remedy: 'find what changes its template, and let a rollout complete; the Deployment then prunes them',
      prevention: 'let one tool own the template, and alert on rollouts that pass progressDeadlineSeconds',
    };
  }

  const tool = pruningOf([owner, stock], sharedLabels(makers));
  const maker = owner ? `the controller of ${owner.kind}` : (manager ?? 'whatever makes them');
  const causes = {
    revision:
      limit === undefined
        ? 'each change adds a revision, and no limit on the history removes the old ones'
        : `its revisionHistoryLimit is ${formatCount(limit)}`,
    owned: 'they stay for as long as their owner does, and there are more than the pods and nodes explain',
    unowned: `they have no owner, so nothing collects them, and there are more than the pods and nodes explain${naming === 'numbered' ? '; they may also be an inventory' : ''}`,
  };
  const isLooping = owner !== undefined && makers.length === 1 && newestAt - oldestAt < count * LOOPING_MS;
  const loop = isLooping ? `; it made more than one a minute, so look first for what keeps ${maker} looping` : '';
  const quota = stock.namespaced ? `, and set a ResourceQuota on count/${stock.resource}` : '';
  const remedy = tool?.prune ?? (tool && `${tool.setting}; the older ones are then deleted for you`);
  return {
    cause: `${causes[naming === 'revision' ? naming : owner ? 'owned' : 'unowned']}${loop}`,
    remedy: remedy ?? `prune them through ${maker}, or stop it and delete in batches those that it no longer uses`,
    prevention:
      tool?.setting ?? `give ${maker} a history limit or a TTL${owner ? '' : ', or have it set an owner'}${quota}`,
  };
}
