import { messageOf } from '../../core/errors.ts';
import type { Report } from '../../core/report.ts';
import { pause } from '../../platform/abort.ts';
import type { Term } from '../controller/election.ts';
import type { Log } from '../log.ts';
import { criticalsOf, newsOf, nothingPosted, type Critical, type News, type Posted } from './news.ts';
import type { Undelivered } from './post.ts';
import type { PostedStore } from './write-posted.ts';

interface NotifierOptions {
  /** The controller's latest. Undefined until its first reading. */
  report: () => Report | undefined;
  /** The one that it published before this term. */
  earlier?: Report;
  ofAgents: () => Critical[];
  post: (news: News, signal: AbortSignal) => Promise<Undelivered | undefined>;
  store: Pick<PostedStore, 'load' | 'save'>;
  onGivingUp: (message: string) => Promise<void>;
  /** What comes within this time goes in one message. */
  gatherMs: number;
  log: Log;
}

const LONGEST_BACKOFF_MS = 600_000;
/** Over an hour, at the usual pace. */
const MOST_TRIES = 12;

/** Posts the news for one term as the leader. It runs beside the reconciler, which never waits for it. */
export class Notifier {
  readonly #options: NotifierOptions;
  #posted?: Posted;
  #failures = 0;

  constructor(options: NotifierOptions) {
    this.#options = options;
  }

  /** Never rejects. */
  async run(term: Term): Promise<void> {
    while (!term.stop.aborted) await pause(await this.pass(term), term.stop);
  }

  /** Resolves to the wait before the next. */
  async pass({ stop, signal, check }: Term): Promise<number> {
    const { report, earlier, ofAgents, store, gatherMs, log } = this.#options;
    let waitMs = gatherMs;
    try {
      // Until it is known what was posted, anything might be a repeat.
      this.#posted ??= (await store.load(stop)) ?? nothingPosted(earlier);
      const latest = report();
      if (latest) {
        const { news, next } = newsOf(
          this.#posted,
          [...criticalsOf(latest, undefined), ...ofAgents()],
          latest,
          Date.now(),
        );
        check();
        const retryMs = news && (await this.#deliver(news, signal));
        if (retryMs === undefined) [this.#posted, this.#failures] = [next, 0];
        waitMs = retryMs ?? waitMs;
      }
      await store.save(this.#posted, signal);
    } catch (error) {
      if (!stop.aborted) log.warn({ error: messageOf(error) }, 'cannot keep track of the notices');
    }
    return waitMs;
  }

  /** Resolves to the wait before it is tried again, with whatever has been added. Undefined when it is not to be. */
  async #deliver(news: News, signal: AbortSignal): Promise<number | undefined> {
    const { post, onGivingUp, gatherMs, log } = this.#options;
    const counts = { findings: news.findings.length, actions: news.actions.length + news.unlisted };
    const undelivered = await post(news, signal);
    if (!undelivered) {
      log.info(counts, 'posted a notice');
      return undefined;
    }
    // The next leader takes it from here.
    signal.throwIfAborted();
    const { problem, retryAfterMs = 0 } = undelivered;
    if (++this.#failures < MOST_TRIES) {
      log.warn({ ...counts, error: problem }, 'could not post a notice');
      return Math.min(Math.max(gatherMs * 2 ** (this.#failures - 1), retryAfterMs), LONGEST_BACKOFF_MS);
    }
    log.error({ ...counts, error: problem }, 'gave up on a notice');
    await onGivingUp(`A notice was dropped after ${MOST_TRIES} tries: ${problem}`);
    return undefined;
  }
}
