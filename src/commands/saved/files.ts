import { InputError } from '../../core/errors.ts';
import type { OnProgress } from '../../core/progress.ts';
import { counted, listed } from '../../core/prose.ts';
import type { SourceStatus } from '../../core/report.ts';
import { visitFiles, type Found } from '../../platform/archives/unpack.ts';
import type { Place } from '../../platform/documents/excerpt.ts';
import { describeProblem, piecesOf } from '../../platform/documents/reader.ts';
import { parseJson } from '../../platform/kube/json.ts';
import type { Peeked } from '../../platform/packed.ts';
import { decoded } from '../../platform/text-file.ts';
import { withProgress } from '../../report/progress.ts';
import type { Dump } from './dump.ts';
import { isNamedForKind, listingOf } from './layouts.ts';
import { withoutChatter } from './output.ts';

/** A file that says that it is one of bilge's snapshots. */
export interface SnapshotFile {
  name: string;
  content: object;
}

export interface Saved {
  snapshots: SnapshotFile[];
  /** What could not be read, and may have held objects that the rules need. */
  unread: SourceStatus[];
  notes: string[];
}

type Fault = Partial<Place> & { cause: string };

/** A snapshot is parsed whole, and V8's strings end at 512 MiB. */
const MOST_SNAPSHOT_BYTES = 500 * 2 ** 20;
/** What a cluster's objects have, and manifests and other data do not. */
const FROM_API = /\b(resourceVersion|creationTimestamp)"?: *"?\d|\bkind"?: *"?\w+List\b/;
const NOT_SAVED =
  'it is not a snapshot, the output of `kubectl get -o json` or `-o yaml`, or a folder or an archive that has such files';

export function nameOf(path: string): string {
  return path === '-' ? 'standard input' : path;
}

/** Puts what kubectl printed into `dump`. Throws if that and the snapshots come to nothing. */
export async function readSaved(paths: string[], dump: Dump): Promise<Saved> {
  const reading = new Reading(dump);
  await withProgress(async (progress) => {
    for (const path of paths) await reading.add(path, progress);
  });
  const { snapshots, bundled, unread, manifests } = reading;
  if (snapshots.length === 0 && dump.shelves.size === 0) snapshots.push(...bundled);

  const [first] = unread;
  if (first && dump.newestTime === 0) throw refusal(first);
  if (first) dump.doubt();
  const notes = `Passed over manifests, which no cluster gave, in ${counted(manifests.size, 'file')}: ${listed([...manifests])}.`;
  return { snapshots, unread, notes: manifests.size > 0 ? [notes] : [] };
}

function refusal({ name, detail = '' }: Pick<SourceStatus, 'name' | 'detail'>): InputError {
  return new InputError(`cannot read ${name}: ${detail}`);
}

class Reading {
  readonly snapshots: SnapshotFile[] = [];
  /** Snapshots from deep in a folder or an archive, which count only if there is nothing else. */
  readonly bundled: SnapshotFile[] = [];
  readonly unread: SourceStatus[] = [];
  readonly manifests = new Set<string>();
  readonly #dump: Dump;
  /** How many times that something saved by bilge or by kubectl has been met. */
  #met = 0;

  constructor(dump: Dump) {
    this.#dump = dump;
  }

  async add(path: string, progress?: OnProgress): Promise<void> {
    const [name, known, met] = [nameOf(path), this.unread.length, this.#met];
    let files = 0;
    await visitFiles(
      path,
      name,
      {
        read: (file, content) => {
          if (file.below.length > 0) files++;
          return this.#read(file, content);
        },
        fail: (file, cause) => {
          if (this.#dump.endDocument(undefined, {}).isOfUse) this.#met++;
          this.#fail(file, { cause }, true);
        },
      },
      progress,
    );
    // A path that gives nothing at all is more likely a slip than a damaged part of the dump.
    if (this.#met === met) throw refusal(this.unread[known] ?? { name, detail: NOT_SAVED });
    if (files > 0) this.#dump.endBundle();
  }

  async #read(file: Found, content: Peeked): Promise<void> {
    const texts = decoded(content);
    const { value: head = '' } = (await texts.next()) as IteratorResult<string, undefined>;
    async function* all(): AsyncGenerator<string> {
      yield head;
      yield* texts;
    }
    try {
      if (head.slice(0, 512).includes('\0'))
        this.#fail(file, { cause: 'it is not text in UTF-8, or in UTF-16 with a byte order mark' }, false);
      else if (/^\s*\{\s*"kind"\s*:\s*"snapshot"/.test(head)) this.#addSnapshot(file, await wholeSnapshot(all()));
      else await this.#readDocuments(file, all());
    } finally {
      await texts.return(undefined);
    }
  }

  async #readDocuments(file: Found, texts: AsyncIterable<string>): Promise<void> {
    const listing = listingOf(file.name.split(/[\\/]/).slice(file.below.length > 0 ? 0 : -1));
    const onError = (): void => this.#fail(file, { cause: 'kubectl printed an error into it; make it again' }, false);
    let isEmpty = true;
    for await (const piece of piecesOf(withoutChatter(texts, onError), { hasPlaces: false })) {
      isEmpty = false;
      if ('items' in piece) this.#dump.addItems(piece.items);
      else if ('problem' in piece) {
        if (piece.problem.code === 'refused') continue;
        const { isOfUse } = this.#dump.endDocument(undefined, {});
        if (isOfUse) this.#met++;
        this.#fail(file, piece.problem, isOfUse || FROM_API.test(piece.problem.text));
      } else if (isSnapshot(piece.document)) this.#addSnapshot(file, piece.document);
      else {
        const { text } = piece.excerpt;
        const at = (offset: number): Place => piece.excerpt.at(offset);
        // YAML that is cut is often still valid. kubectl writes a list's kind after its items.
        const isCut = lacksKind(piece.document) && !/^\s*\{/.test(text);
        const { isFromApi, isOfUse, manifest, damage, hasKindless } = this.#dump.endDocument(
          isCut ? undefined : piece.document,
          listing,
        );
        if (isFromApi) this.#met++;
        const start = at(text.search(/\S/));
        if (isCut) {
          const cause = 'it is cut short: its list has no kind; copy or save it again';
          this.#fail(file, { ...at(text.trimEnd().length), cause }, isOfUse || FROM_API.test(text));
        } else if (hasKindless) this.#fail(file, { ...start, cause: 'an item of this list has no kind' }, isOfUse);
        if (damage !== undefined) this.#fail(file, { ...start, cause: damage }, true);
        if (manifest !== undefined && file.below.length > 0) this.manifests.add(file.name);
        else if (manifest !== undefined) {
          const cause = `${manifest} has no uid or creationTimestamp, so it is not as a cluster gave it; check manifests with bilge lint`;
          this.#fail(file, { ...start, cause }, true);
        }
      }
    }
    if (isEmpty) this.#fail(file, { cause: 'it is empty' }, false);
  }

  #addSnapshot({ name, below }: Found, content: object): void {
    (below.length > 1 ? this.bundled : this.snapshots).push({ name, content });
    this.#met++;
  }

  /** Bundles have files of every kind, of which many are no JSON or YAML whatever their names. Those do not matter. */
  #fail({ name, below }: Found, fault: Fault, mayMatter: boolean): void {
    if (below.length > 0 && !mayMatter && !isNamedForKind(below)) return;
    if (this.unread.at(-1)?.name === name) return;
    const { line, column } = fault;
    this.unread.push({ name, status: 'failed', code: 'error', detail: describeProblem(fault), line, column });
  }
}

async function wholeSnapshot(texts: AsyncIterable<string>): Promise<object> {
  let whole = '';
  for await (const text of texts) {
    whole += text;
    if (whole.length > MOST_SNAPSHOT_BYTES) throw new InputError('it is over 500 MiB; take it again with -n');
  }
  const document = parseJson(whole);
  if (!isSnapshot(document)) throw new InputError('it is damaged or cut short; copy or take it again');
  return document;
}

function isSnapshot(document: unknown): document is object {
  return (document as { kind?: unknown } | null | undefined)?.kind === 'snapshot';
}

function lacksKind(document: unknown): boolean {
  return typeof document === 'object' && document !== null && 'items' in document && !('kind' in document);
}
