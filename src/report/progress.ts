import type { Writable } from 'node:stream';
import yoctoSpinner from 'yocto-spinner';
import { plainText } from './plain-text.ts';

export interface Progress {
  /** Where there is no spinner, only a long run's updates are written, and few of those. */
  update(text: string, isLong?: boolean): void;
  /** Erases the line, for good: a late update from abandoned work is ignored. */
  stop(): void;
}

const SHOW_CURSOR = '\x1b[?25h';
const LINE_GAP_MS = 10_000;

export function createProgress(stream: Writable & { isTTY?: boolean }, env: NodeJS.ProcessEnv): Progress {
  // With CI set, the spinner would print a line for every update.
  const hasSpinner = stream.isTTY === true && env.TERM !== 'dumb' && env.CI === undefined;
  // Its own handlers exit at once, in the middle of a step.
  const spinner = yoctoSpinner({ stream, handleSignals: false });
  const write = stream.write.bind(stream);
  let isStopped = false;
  let nextLineAt = 0;
  return {
    update(text, isLong = false) {
      if (isStopped) return;
      if (!hasSpinner) {
        if (!isLong || performance.now() < nextLineAt) return;
        nextLineAt = performance.now() + LINE_GAP_MS;
        write(`bilge: ${plainText(text)}\n`);
        return;
      }
      if (spinner.isSpinning) {
        spinner.text = plainText(text);
        return;
      }
      spinner.start(plainText(text));
      // A hidden cursor would stay hidden if the process were killed. The spinner hooks `write`, and after text with
      // no newline it stops drawing, so this goes round the hook.
      write(SHOW_CURSOR);
    },
    stop() {
      isStopped = true;
      spinner.stop();
    },
  };
}
