import { randomBytes } from 'node:crypto';
import { constants } from 'node:fs';
import { userInfo } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import type { Refusal } from '../actions/action.ts';
import { messageOf } from '../core/errors.ts';
import { toJson } from '../core/json.ts';
import type { Intent, Outcome } from '../core/outcome.ts';
import type { ClusterName, Stamp } from '../core/past.ts';
import type { PastAction } from '../core/report.ts';
import { isoTime } from '../core/time.ts';
import { FileProcess, type FileProcessOptions } from '../platform/own-files/file-process.ts';
import { localTemporaryFolder } from '../platform/own-files/locate.ts';
import { runsInPod } from '../platform/this-process.ts';
import { LEAN_HEAP } from '../platform/workers/heap.ts';
import type { NodeEntry } from '../platform/workers/protocol.ts';

export type JournalEntry =
  | { event: 'before'; intent: Intent; stamp?: Stamp; record?: unknown }
  | { event: 'after'; outcome: Outcome }
  | { event: 'measured'; outcome: Outcome }
  /** What a node says that it did for `--node`. Its own journal has the rest. */
  | { event: 'relayed'; action: PastAction; cluster?: ClusterName };

type Line = JournalEntry & { version: 1; time: string; run: string };

export interface Journal {
  /** Never rejects. A `before` entry is on the disk when this resolves. It refuses one whose `record` no folder took. */
  write(entry: JournalEntry): Promise<Refusal | undefined>;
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
  /** In place of the built file-worker.cjs. */
  script?: string;
}

export interface JournalFolder {
  path: string;
  /** Earlier runs' files are removed, oldest first, until they fit in this. */
  mostBytes: number;
}

const UNKEPT: Refusal = {
  refused: 'the journal has no folder in which to keep its body; set journalFolder to one that can be written',
};

const MIB = 2 ** 20;

const NODE_FOLDER = '/var/lib/bilge';

/** It is memory, on a machine that may be short of it. */
const FALLBACK: JournalFolder = { path: '/run/bilge', mostBytes: 16 * MIB };

/** Anyone may write in /tmp, so a name that could be guessed might be another user's folder or link. */
const TEMPORARY_NAME = `bilge-${randomBytes(8).toString('hex')}`;
export const TEMPORARY_FOLDER = /^bilge-[0-9a-f]{16}$/;

export const MOST_JOURNALS = 1000;
const OWN_NAME = /^journal-\d{8}T\d{9}Z-[0-9a-f]{8}\.jsonl$/;

/** Nothing is created until the first write. A folder that fails is left for the next, and the last for stderr. */
export function openJournal(options: JournalOptions): Journal {
  const { folder, onNode, env, stderr, now, candidates, deadlineMs, script } = options;
  const isRootOnNode = (onNode || runsInPod()) && process.getuid?.() === 0;
  const folders = [...(candidates ?? journalFolders(folder, isRootOnNode, env))];
  const run = randomBytes(4).toString('hex');
  const fileName = journalFileName(now(), run);
  const places = new Set<string>();
  let file: JournalFile | undefined;
  let queue = Promise.resolve<unknown>(undefined);
  let waiting: { lines: Line[]; isKept: Promise<boolean | undefined> } | undefined;

  /** Steps that run side by side share one write and one sync, which on a busy disk is most of a step's time. */
  async function record(): Promise<boolean> {
    const lines = waiting?.lines ?? [];
    const sync = lines.some(({ event }) => event === 'before');
    waiting = undefined;
    for (let current = folders[0]; current; current = folders[0]) {
      try {
        file ??= new JournalFile(current, fileName, { deadlineMs, script, entry: await entryFromPod() });
        await file.append(textOf(lines), { sync });
        places.add(file.path);
        return true;
      } catch (error) {
        await closeFile();
        folders.shift();
        const next = folders[0]?.path ?? 'stderr, without bodies';
        stderr.write(
          `bilge: cannot write the journal in ${current.path} (${messageOf(error)}); it goes on in ${next}\n`,
        );
      }
    }
    stderr.write(textOf(lines.map(withoutRecord)));
    places.add('stderr');
    return false;
  }

  async function closeFile(): Promise<void> {
    await file?.close();
    file = undefined;
  }

  function enqueue<Result>(work: () => Promise<Result>): Promise<Result | undefined> {
    // Only stderr itself can fail here, and then there is nowhere left to say so.
    const result = queue.then(work).catch(() => undefined);
    queue = result;
    return result;
  }

  return {
    async write(entry) {
      const time = isoTime(now());
      waiting ??= { lines: [], isKept: enqueue(record) };
      // A copy, since an outcome is measured later.
      waiting.lines.push({
        version: 1,
        time,
        run,
        ...entry,
        ...('outcome' in entry && { outcome: { ...entry.outcome, stamp: undefined, touched: undefined } }),
      });
      return (await waiting.isKept) || !hasRecord(entry) ? undefined : UNKEPT;
    },
    get location() {
      return places.size === 0 ? undefined : [...places].join(', then ');
    },
    close: () => enqueue(closeFile),
  };
}

export async function entryFromPod(): Promise<NodeEntry | undefined> {
  return runsInPod() ? (await import('../platform/linux/node-entry.ts')).initEntry() : undefined;
}

function textOf(lines: object[]): string {
  return lines.map((line) => `${toJson(line)}\n`).join('');
}

function hasRecord(entry: JournalEntry): boolean {
  return entry.event === 'before' && entry.record !== undefined;
}

/** Bodies hold the values of environment variables, and stderr ends up in the logs of a pod or of CI. */
function withoutRecord(line: Line): object {
  return hasRecord(line) ? { ...line, record: undefined, recordOmitted: true } : line;
}

/** Sorts by time. */
function journalFileName(startedAt: number, run: string): string {
  return `journal-${isoTime(startedAt).replace(/[-:.]/g, '')}-${run}.jsonl`;
}

/** One run's file in one folder. It is made by the first `append`, and always by a child: the disk may be the fault. */
class JournalFile {
  readonly path: string;
  readonly #folder: JournalFolder;
  readonly #fs: FileProcess;
  #descriptor?: number;
  #size = 0;

  constructor(folder: JournalFolder, name: string, options: FileProcessOptions) {
    this.path = join(folder.path, name);
    this.#folder = folder;
    // A large clean-up passes some 100 MB through it.
    this.#fs = new FileProcess({ ...options, nodeFlags: LEAN_HEAP });
  }

  async append(line: string, { sync }: { sync: boolean }): Promise<void> {
    const descriptor = this.#descriptor ?? (await this.#create());
    try {
      await this.#fs.call('appendFileSync', descriptor, line);
      if (sync) await this.#fs.call('fsyncSync', descriptor);
      this.#size += Buffer.byteLength(line);
    } catch (error) {
      // A full disk takes part of a line.
      await tolerate(
        this.#size === 0
          ? this.#fs.call('unlinkSync', this.path)
          : this.#fs.call('ftruncateSync', descriptor, this.#size),
      );
      throw error;
    }
  }

  async close(): Promise<void> {
    if (this.#descriptor !== undefined) await tolerate(this.#fs.call('fsyncSync', this.#descriptor));
    this.#fs.close();
  }

  async #create(): Promise<number> {
    await this.#fs.call('mkdirSync', this.#folder.path, { recursive: true, mode: 0o700 });
    await tolerate(this.#prune());
    this.#descriptor = await this.#fs.call('openSync', this.path, 'ax', 0o600);
    await tolerate(this.#syncFolder());
    return this.#descriptor;
  }

  /** The newest always stays: it may be that of a run which crashed, or is still going. */
  async #prune(): Promise<void> {
    const names = (await this.#fs.call('readdirSync', this.#folder.path)).filter((name) => OWN_NAME.test(name));
    let [files, bytes] = [0, 0];
    for (const name of names.sort().reverse()) {
      const path = join(this.#folder.path, name);
      const { mode, size } = await this.#fs.call('lstatSync', path);
      if ((mode & constants.S_IFMT) !== constants.S_IFREG) continue;
      files += 1;
      bytes += size;
      if (files > 1 && (files > MOST_JOURNALS || bytes > this.#folder.mostBytes))
        await this.#fs.call('unlinkSync', path);
    }
  }

  /** A new file's name survives a power cut only once its folder is synced. */
  async #syncFolder(): Promise<void> {
    const folder = await this.#fs.call('openSync', this.#folder.path, 'r');
    await this.#fs.call('fsyncSync', folder);
    await this.#fs.call('closeSync', folder);
  }
}

async function tolerate(work: Promise<unknown>): Promise<void> {
  await work.catch(() => undefined);
}

/** Where the journal goes, best first. */
export function journalFolders(
  folder: string | undefined,
  isRootOnNode: boolean,
  env: NodeJS.ProcessEnv,
): JournalFolder[] {
  const path = folder ?? (isRootOnNode ? NODE_FOLDER : stateFolders(env)[0]);
  const fallbacks = [FALLBACK, { ...FALLBACK, path: resolve(localTemporaryFolder(), TEMPORARY_NAME) }];
  if (path === undefined || resolve(path) === FALLBACK.path) return fallbacks;
  return [{ path: resolve(path), mostBytes: 100 * MIB }, ...fallbacks];
}

/** Every place in which this user's runs may have left one, but for the temporary folders, whose names are random. */
export function pastJournalFolders(folder: string | undefined, env: NodeJS.ProcessEnv): string[] {
  const paths = [folder, NODE_FOLDER, ...stateFolders(env), FALLBACK.path];
  return [...new Set(paths.flatMap((path) => (path === undefined ? [] : resolve(path))))];
}

/** The XDG specification has a relative path ignored. */
function stateFolders({ XDG_STATE_HOME = '', HOME, USERPROFILE }: NodeJS.ProcessEnv): string[] {
  const home = [HOME, USERPROFILE].find(Boolean) ?? accountHome();
  return [join(XDG_STATE_HOME, 'bilge'), join(home, '.local/state/bilge')].filter((path) => isAbsolute(path));
}

/** systemd sets no HOME for a service without `User=`. A container's user may have no account. */
function accountHome(): string {
  try {
    return userInfo().homedir;
  } catch {
    return '';
  }
}
