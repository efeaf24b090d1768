import { isHeld } from '../../evidence/cluster/cordon.ts';
import { ownCordonOf, type CordonedNode } from '../../evidence/cluster/own-cordon.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { ActionContext, Measurement, PlanReverse, Prepare } from '../action.ts';
import { readAgain, refusalFor } from '../objects/api-object.ts';
import { patchCordon } from './cordon.ts';
import { uncordoningOf, type UncordonStep } from './step.ts';

/** A cordon is dated by the API server's clock, a moment after its step began. */
const CLOCK_SLACK_MS = 15_000;

const POD_IS_GONE = 'the evicted pod cannot be brought back';

/** Whoever reported the eviction, the Node itself must show a cordon of bilge's from that time. */
export const planUncordon: PlanReverse = async ({ action, record, endedAt }, { api, signal }) => {
  const name = (record as { spec?: { nodeName?: string } } | undefined)?.spec?.nodeName ?? action.node;
  const path = resourcePath('v1', 'nodes', undefined, name);
  const node = name === undefined ? undefined : await api().get<CordonedNode>(path, { signal });
  const cordon = node && ownCordonOf(node);
  if (!cordon) return { refused: `${POD_IS_GONE}, and its node has no cordon that bilge set` };
  if (cordon.since > endedAt + CLOCK_SLACK_MS)
    return { refused: `${POD_IS_GONE}, and its node's cordon is a later one` };
  const step = uncordoningOf(node.metadata.name, cordon);
  return { ...step, subject: step.node, detail: `${POD_IS_GONE}; its replacement may now come to this node` };
};

export const prepareUncordon: Prepare<UncordonStep> = async (step, context) => {
  const node = await readAgain<CordonedNode>(step.node, context);
  if ('refused' in node) return node;
  const cordon = ownCordonOf(node);
  if (!cordon) return { refused: 'it has no cordon that bilge set' };
  if (cordon.since !== step.since) return { refused: 'it has been opened and cordoned again since' };
  if (isHeld(cordon, context.now())) return { refused: 'the run that cordoned it may still be going' };
  return {
    record: cordon,
    perform: () =>
      patchCordon(context.api(), node, null, context.signal).then(
        () => ({ measure: () => measure(step, context) }),
        refusalFor,
      ),
  };
};

async function measure(step: UncordonStep, context: ActionContext): Promise<Measurement> {
  const node = await readAgain<CordonedNode>(step.node, context);
  const isCordoned = !('refused' in node) && node.spec?.unschedulable === true;
  return { freed: {}, remains: isCordoned ? 'something has cordoned it again' : undefined };
}
