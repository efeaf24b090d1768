import { randomBytes } from 'node:crypto';
import { messageOf } from '../model/errors.ts';
import { toJson } from '../model/json.ts';
import type { Intent, Outcome } from '../model/outcome.ts';
import { runsInPod } from '../platform/linux/node-entry.ts';
import { JournalFile, journalFileName, type JournalFolder } from './journal/file.ts';
import { journalFolders } from './journal/folders.ts';

export type JournalEntry =
  | { event: 'before'; intent: Intent; record?: unknown }
  | { event: 'after'; outcome: Outcome }
  | { event: 'measured'; outcome: Outcome };

export interface Journal {
  /** Never rejects. A `before` entry is on the disk when this resolves. */
  write(entry: JournalEntry): Promise<void>;
  /** Every place that has entries, in order. Undefined until the first. */
  readonly location: string | undefined;
  close(): Promise<void>;
}

export interface JournalOptions {
  folder?: string;
  onNode: boolean;
  env: NodeJS.ProcessEnv;
  stderr: { write(text: string): unknown };
  now: () => number;
  /** In place of `folder`, the usual places and the fallback. */
  candidates?: readonly JournalFolder[];
  /** How long a disk may take over one call. */
  deadlineMs?: number;
}

/** Nothing is created until the first write. A folder that fails is left for the next, and the last for stderr. */
export function openJournal(options: JournalOptions): Journal {
  const { folder, onNode, env, stderr, now, candidates, deadlineMs = 10_000 } = options;
  const isRootOnNode = (onNode || runsInPod()) && process.getuid?.() === 0;
  const folders = [...(candidates ?? journalFolders(folder, isRootOnNode, env))];
  const run = randomBytes(4).toString('hex');
  const fileName = journalFileName(now(), run);
  const places = new Set<string>();
  let file: JournalFile | undefined;
  let queue = Promise.resolve();
  let waiting: { text: string; sync: boolean; written: Promise<void> } | undefined;

  /** Steps that run side by side share one write and one sync, which on a busy disk is most of a step's time. */
  async function record(): Promise<void> {
    const { text = '', sync = false } = waiting ?? {};
    waiting = undefined;
    for (let current = folders[0]; current; current = folders[0]) {
      try {
        file ??= new JournalFile(current, fileName, deadlineMs);
        await file.append(text, { sync });
        places.add(file.path);
        return;
      } catch (error) {
        await closeFile();
        folders.shift();
        const next = folders[0]?.path ?? 'stderr';
        stderr.write(
          `bilge: cannot write the journal in ${current.path} (${messageOf(error)}); it goes on in ${next}\n`,
        );
      }
    }
    stderr.write(text);
    places.add('stderr');
  }

  async function closeFile(): Promise<void> {
    await file?.close();
    file = undefined;
  }

  function enqueue(work: () => Promise<void>): Promise<void> {
    // Only stderr itself can fail here, and then there is nowhere left to say so.
    queue = queue.then(work).catch(() => undefined);
    return queue;
  }

  return {
    write(entry) {
      const time = new Date(now()).toISOString();
      waiting ??= { text: '', sync: false, written: enqueue(record) };
      waiting.text += `${toJson({ version: 1, time, run, ...entry })}\n`;
      waiting.sync ||= entry.event === 'before';
      return waiting.written;
    },
    get location() {
      return places.size === 0 ? undefined : [...places].join(', then ');
    },
    close: () => enqueue(closeFile),
  };
}
