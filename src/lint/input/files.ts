import { createHash, type Hash } from 'node:crypto';
import { describeObject } from '../../core/object.ts';
import type { OnProgress } from '../../core/progress.ts';
import { counted, listed } from '../../core/prose.ts';
import type { SourceStatus } from '../../core/report.ts';
import { detached } from '../../platform/documents/excerpt.ts';
import { LIMITS } from '../../platform/documents/fault.ts';
import { describeProblem } from '../../platform/documents/reader.ts';
import { onFile } from '../../platform/own-files/index.ts';
import { meterOf } from '../../platform/own-files/meter.ts';
import { filesBelow } from '../../platform/own-files/walk.ts';
import { streamTextFile, UnreadableFile, whyUnreadable } from '../../platform/text-file.ts';
import { isFragment, type Reading, type Repair, type Spec } from '../workload.ts';
import { readManifest, type Manifest } from './manifest.ts';
import { Surroundings } from './surroundings.ts';

const DATA_FILE = /\.(ya?ml|json)$/i;
/** macOS leaves a binary ._NAME beside each file that it archives. */
const PASSED_OVER = /^(\.git|node_modules|\._.*)$/;
/** JSON must say the first: much else has a `kind`, bilge's own reports too. */
const MANIFEST_WORDS = /apiVersion|\bkind:/i;

interface Entry {
  path: string;
  /** The user says that it is a manifest. Any other file is one only if it has a manifest's words. */
  isNamed: boolean;
  /** Why a folder could not be listed. */
  error?: unknown;
}

interface Options {
  stop?: AbortSignal;
  /** Takes the files that are named as if they had been found in a folder. */
  allowEmpty?: boolean;
  /** To be edited. */
  fix?: boolean;
  progress?: OnProgress;
}

export interface FilesReading extends Reading {
  repairs: Map<SourceStatus, Repair>;
  /** With `fix`: by file, the digest of the text that was read. */
  digests: Map<string, string>;
}

export async function readFiles(
  paths: readonly string[],
  take: (spec: Spec) => void,
  options: Options = {},
): Promise<FilesReading> {
  const reading: FilesReading = { sources: [], notes: [], files: 0, repairs: new Map(), digests: new Map() };
  const skipped = { templates: [] as string[], placeholders: [] as string[], patches: [] as string[] };
  const byRealPath = await filesIn(paths, options);
  const entries = [...byRealPath.values()];
  if (!paths.includes('-')) reading.realPaths = new Set(byRealPath.keys());
  const surroundings = new Surroundings();
  const files = entries.map(({ path }) => path);
  await surroundings.addKustomizations(files);
  const meter = options.progress && (await meterOf(files, 'Checking', options.progress));

  for (const entry of entries) {
    const file = entry.path === '-' ? 'stdin' : entry.path;
    const { isChartTemplate = false, isPatch = false } = entry.path === '-' ? {} : await surroundings.of(entry.path);
    const hash = options.fix ? createHash('sha256') : undefined;
    const { objects, faults, templateLine, placeholderLine } = await readManifest(
      { file, isChartTemplate },
      textOf(entry, options.stop, hash, meter?.(file)),
      (spec) => {
        if (isPatch || isFragment(spec)) skipped.patches.push(detached(`${describeObject(spec.subject)} in ${file}`));
        else take(spec);
      },
    ).catch(asManifest);

    if (objects > 0) reading.files++;
    if (hash) reading.digests.set(file, hash.digest('hex'));
    if (templateLine !== undefined) skipped.templates.push(`${file}:${templateLine}`);
    else if (placeholderLine !== undefined) skipped.placeholders.push(`${file}:${placeholderLine}`);
    for (const { repair, ...fault } of faults) {
      const { line, column } = fault;
      const source = { name: file, status: 'failed', detail: describeProblem(fault), line, column } as const;
      reading.sources.push(source);
      if (repair) reading.repairs.set(source, repair);
    }
  }

  if (reading.files > 0) reading.sources.unshift({ name: 'manifests', status: 'ok' });
  reading.skipped = Object.values(skipped).flat().length || undefined;
  reading.notes = [
    ...note(skipped.templates, 'unrendered template', 'helm template .'),
    ...note(skipped.placeholders, 'placeholder', 'envsubst <FILE'),
    ...note(skipped.patches, 'partial spec', 'kustomize build .'),
  ];
  return reading;
}

function asManifest(error: unknown): Manifest {
  if (!(error instanceof UnreadableFile)) throw error;
  return { objects: 0, faults: [{ cause: error.problem }] };
}

/** Nothing, for a file of another kind: those are often large, or have comments, or are no YAML at all. */
async function* textOf(
  { path, isNamed, error }: Entry,
  stop?: AbortSignal,
  hash?: Hash,
  onRead?: (bytes: number) => void,
): AsyncGenerator<string> {
  if (error !== undefined) throw new UnreadableFile(path, whyUnreadable(error));
  let held: string[] | undefined = isNamed ? undefined : [];
  let length = 0;
  for await (const text of streamTextFile(path, { onRead })) {
    if (stop?.aborted) throw new UnreadableFile(path, 'the time ran out');
    if (length === 0 && text.slice(0, 512).includes('\0'))
      throw new UnreadableFile(path, 'it is not UTF-8 text; save it as UTF-8, or unpack it if it is an archive');
    hash?.update(text);
    length += text.length;
    if (!held) yield text;
    else if (MANIFEST_WORDS.test((held.at(-1)?.slice(-20) ?? '') + text)) {
      yield* [...held, text];
      held = undefined;
    } else if (length > LIMITS.yamlLength) return;
    else held.push(text);
  }
}

function note(names: string[], noun: string, renderer: string): string[] {
  if (names.length === 0) return [];
  const advice = `Lint the output instead, as in \`${renderer} | bilge lint -\`.`;
  return [`Skipped ${counted(names.length, noun)}: ${listed(names, Infinity)}. ${advice}`];
}

/** Each file once, by its real path, in order of name. Links to folders are followed only where they are named. */
async function filesIn(
  paths: readonly string[],
  { allowEmpty = false, progress }: Options,
): Promise<Map<string, Entry>> {
  const entries = new Map<string, Entry>();
  async function add(entry: Entry): Promise<void> {
    const identity = await onFile('realpath', entry.path).catch(() => entry.path);
    if (entry.isNamed || !entries.has(identity)) entries.set(identity, entry);
    progress?.('Looking for manifests', { done: entries.size, unit: 'files' });
  }
  for (const path of paths) {
    const isFolder = path !== '-' && (await onFile('kind', path).catch(() => undefined)) === 'folder';
    if (!isFolder) await add({ path, isNamed: !allowEmpty });
    else for await (const found of filesBelow(path, DATA_FILE, PASSED_OVER)) await add({ ...found, isNamed: false });
  }
  return entries;
}
