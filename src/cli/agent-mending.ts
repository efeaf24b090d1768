// What an agent does about what it has seen twice.
import { ImageAges } from '../daemon/agent/image-ages.ts';
import type { Turns } from '../daemon/agent/turns.ts';
import { Pause } from '../daemon/pause.ts';
import type { Execution } from '../executor/execute.ts';
import type { Image } from '../model/image.ts';
import { amountOf, type Target } from '../model/pressure.ts';
import type { Origin } from '../model/snapshot.ts';
import type { Plan } from '../plans/plan.ts';
import { reclaimPlan } from '../plans/reclaim.ts';
import { relievePlan } from '../plans/relieve.ts';
import type { Assessment } from '../rules/assess.ts';
import type { Source } from '../sources/source.ts';
import { act } from './acting.ts';
import type { Choices } from './choices.ts';
import type { Daemon } from './daemon.ts';
import { observerOf, type ExtraReading } from './observer.ts';
import { reliefOf } from './relief.ts';
import type { Session } from './session.ts';

interface MendingOptions {
  origin: Origin;
  turns: Turns;
  intervalMs: number;
  /** Unset: it does not relieve. With no targets, it goes by node-pressure's findings. */
  relief?: { targets?: Target[] };
}

type Mend = (assessment: Assessment) => Promise<Execution | undefined>;

export function mendingOf(daemon: Daemon, session: Session, options: MendingOptions): Mend {
  const { client, choices, mandate, docket } = daemon;
  const { settings } = choices;
  const { origin, turns, intervalMs, relief } = options;

  /** Whatever an action rests on is read from the API server itself, never from a watch. */
  const inTurn = (plan: Plan, chosen: Choices, first?: Assessment, extra?: ExtraReading): ReturnType<Mend> =>
    turns.take(
      session.stop,
      async (stop) => {
        const workplace = { ...session, stop, api: () => client };
        const observe = observerOf(chosen, origin, workplace, extra);
        // A reading that is handed in serves only remedies, which are confirmed under the lock.
        const locking = { patienceMs: 0, readAt: performance.now() };
        const acted = await act(
          plan,
          first ?? (await observe()),
          mandate,
          settings,
          { ...workplace, observe },
          locking,
        );
        if (!acted.stopped || acted.outcomes.length > 0) return acted;
        daemon.log.info(`this round is skipped: ${String(acted.stoppedBy)}`);
        return undefined;
      },
      (acted) => acted?.outcomes.some(({ outcome }) => outcome !== 'skipped') ?? false,
    );

  const ages = new ImageAges();
  const { targetsIn, rules, extra } = reliefOf(relief?.targets, choices.rules);
  const minAgeMs = settings.rules['node-pressure']?.minAgeMs ?? settings.minAgeMs;
  const sparing = (source: Source): Source => ({
    ...source,
    read: async (...input) => ages.sparingNew((await source.read(...input)) as Image[], performance.now(), minAgeMs),
  });
  const sources = extra.sources.map((source) => (source.name === 'images' ? sparing(source) : source));
  const pause = new Pause(intervalMs, 10 * 60_000);
  let pressedReadings = 0;

  return async (assessment) => {
    const { images } = assessment.snapshot.parts;
    if (images) ages.see(images, performance.now());
    pressedReadings = relief && isPressed(assessment, relief.targets) ? pressedReadings + 1 : 0;
    if (pressedReadings === 0) pause.reset();
    const due = docket.due(assessment, performance.now());

    if (pressedReadings >= 2 && pause.isOver(performance.now())) {
      const done = await inTurn(relievePlan(targetsIn, settings), { ...choices, rules }, undefined, {
        ...extra,
        sources,
      });
      if (!done) return undefined;
      pause.begin(performance.now());
      // Relieve's readings hold only some of the rules.
      const again = await observerOf(choices, origin, { ...session, api: () => client })();
      return { ...done, assessment: session.stop.aborted ? assessment : again };
    }
    const done = due.length > 0 ? await inTurn(reclaimPlan(due), choices, assessment) : undefined;
    if (done) docket.tried(done.outcomes, performance.now());
    return done;
  };
}

function isPressed({ findings, snapshot }: Assessment, targets?: Target[]): boolean {
  if (!targets) return findings.some(({ rule }) => rule === 'node-pressure');
  return (snapshot.parts.signals ?? []).some((reading) =>
    targets.some(({ signal, amount }) => signal === reading.signal && reading.available < amountOf(amount, reading)),
  );
}
