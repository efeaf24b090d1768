// What an agent does about what it has seen twice.
import { act } from '../../commands/acting.ts';
import type { Choices } from '../../commands/choices.ts';
import { observerOf, type ExtraReading } from '../../commands/observer.ts';
import type { Session } from '../../commands/session.ts';
import { BY_AGENT } from '../../core/past.ts';
import type { Assessment } from '../../engine/assess.ts';
import type { Execution } from '../../engine/execute.ts';
import { reclaimPlan, type Plan } from '../../engine/plan.ts';
import { images } from '../../evidence/index.ts';
import type { Target } from '../../evidence/pressure/pressure.ts';
import type { Origin } from '../../evidence/snapshot.ts';
import type { Source } from '../../evidence/source.ts';
import { withLinkedSignal } from '../../platform/abort.ts';
import { pressureRule, relievePlan } from '../../relieve/plan.ts';
import { cordonLeft, reliefOf } from '../../relieve/relief.ts';
import type { Daemon } from '../daemon.ts';
import type { AgentFlags } from '../options.ts';
import { ImageAges, Pressure, whyNoCordon } from './pressure.ts';
import type { Turns } from './turns.ts';

export interface Agent extends Daemon {
  session: Session;
  /** With no targets, `--relieve` goes by the pressure rule's findings. */
  flags: AgentFlags & { targets?: Target[] };
  node: string;
  turns: Turns;
  /** Records a Warning Event on the Node. */
  warn: (reason: string, message: string) => Promise<void>;
}

type Fix = (assessment: Assessment) => Promise<Execution | undefined>;
type Work = { plan: Plan; choices: Choices; first?: Assessment; extra?: ExtraReading };

export const ON_NODE: Origin = { scopes: ['node'] };

export function fixerOf(agent: Agent): Fix {
  const { choices, queue, flags } = agent;
  const relieve = flags.relieve ? relieverOf(agent) : undefined;
  return async (first) => {
    const due = queue.due(first, performance.now());
    const relieved = await relieve?.(first);
    if (relieved?.outcomes.length || due.length === 0) return relieved;
    const done = await actInTurn(agent, () => Promise.resolve({ plan: reclaimPlan(due), choices, first }));
    if (done) queue.tried(done.outcomes, performance.now());
    return done;
  };
}

/** Whatever an action rests on is read from the API server itself, never from a watch. */
function actInTurn({ client, permissions, log, session, turns }: Agent, prepare: () => Promise<Work>): ReturnType<Fix> {
  return turns.take(
    session.stop,
    (stop, lost) =>
      withLinkedSignal([session.signal, lost], async (signal) => {
        const { plan, choices, first, extra } = await prepare();
        const environment = { ...session, stop, signal, api: () => client, daemon: BY_AGENT };
        const observe = observerOf(choices, ON_NODE, environment, extra);
        // A reading that is handed in serves only remedies, which are confirmed under the lock.
        const locking = { waitMs: 0, readAt: performance.now() };
        const reading = first ?? (await observe());
        const acted = await act(plan, reading, permissions, choices.settings, { ...environment, observe }, locking);
        if (!acted.stopped || acted.outcomes.length > 0) return acted;
        log.info(`this round is skipped: ${String(acted.stoppedBy)}`);
        return undefined;
      }),
    (acted) => acted?.outcomes.some(({ outcome }) => outcome !== 'skipped') ?? false,
  );
}

function relieverOf(agent: Agent): Fix {
  const { client, choices, permissions, session, flags, node, warn } = agent;
  const { settings } = choices;
  const { targetsIn, rules, extra } = reliefOf(flags.targets, choices.rules);
  const pressure = new Pressure(flags.targets, flags.interval);
  const ages = new ImageAges();
  const minAgeMs = settings.rules[pressureRule.id]?.minAgeMs ?? settings.minAgeMs;
  const datedImages: Source = {
    ...images,
    read: async (...input) => ages.markingNew(await images.read(...input), performance.now(), minAgeMs),
  };
  const mayEvict = permissions.allow.includes('evict-pod') || permissions.allow.includes('disruptive');

  async function prepare(): Promise<Work> {
    const hold = mayEvict
      ? (pressure.whyNoEviction ?? (await whyNoCordon(client, node, flags.maxActingNodes, session.stop)))
      : undefined;
    if (hold !== undefined) await warn('EvictionsHeld', `bilge evicts no pod to relieve this node: ${hold}`);
    const plan = relievePlan((each) => pressure.lasting(targetsIn(each), each), settings, hold === undefined);
    return { plan, choices: { ...choices, rules }, extra: { ...extra, standIns: [...extra.standIns, datedImages] } };
  }

  return async (assessment) => {
    const { images } = assessment.snapshot.parts;
    if (images) ages.see(images, performance.now());
    const done = pressure.see(assessment, performance.now()) ? await actInTurn(agent, prepare) : undefined;
    if (!done) return undefined;
    pressure.tried(done.outcomes, performance.now());
    const cordon = await cordonLeft(() => client, node, done.outcomes);
    if (cordon !== undefined) await warn('Cordoned', cordon);
    if (done.outcomes.length === 0) return done;
    // Relieve's readings hold only some of the rules.
    const again = await observerOf(choices, ON_NODE, { ...session, api: () => client })();
    return { ...done, assessment: session.stop.aborted ? assessment : again };
  };
}
