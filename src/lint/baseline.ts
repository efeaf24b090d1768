// An earlier report, of which nothing is new. Nothing is matched by its line.
import { posix } from 'node:path';
import { array, enum as enumOf, literal, number, object, string, type infer as Infer } from 'zod';
import { groupBy } from '../core/collections.ts';
import { InputError } from '../core/errors.ts';
import { isAtLeast, SEVERITIES } from '../core/finding.ts';
import type { SourceStatus } from '../core/report.ts';
import { parseJson } from '../platform/kube/json.ts';
import { onFile } from '../platform/own-files/index.ts';
import { readTextFile } from '../platform/text-file.ts';
import type { Reviewed } from './review.ts';

const MOST_BYTES = 256 * 2 ** 20;
const MAKE_ONE = 'make one with `bilge lint PATH -o json >FILE`';

const schema = object({
  schemaVersion: literal(1),
  command: string(),
  coverage: object({ linted: object({ known: number().optional() }).optional() }),
  findings: array(
    object({
      id: string(),
      rule: string(),
      severity: enumOf(SEVERITIES),
      summary: string(),
      subject: object({ kind: string(), namespace: string().optional(), name: string(), file: string().optional() }),
    }),
  ),
  sources: array(object({ name: string(), status: string(), detail: string().optional(), line: number().optional() })),
});

export interface Baseline extends Infer<typeof schema> {
  /** Of its findings' files that are still there. */
  realPaths: Map<string | undefined, string>;
}
type Earlier = Baseline['findings'][number];

export async function loadBaseline(path: string): Promise<Baseline> {
  const text = await readTextFile(path, MOST_BYTES);
  if (text.trim() === '') throw new InputError(`the baseline ${path} is empty; ${MAKE_ONE}, and no --baseline`);
  const content = parseJson(text);
  if (content === undefined) throw new InputError(`the baseline ${path} is cut short or not JSON; ${MAKE_ONE}`);
  const { data, error } = schema.safeParse(content);
  if (!data) {
    const field = error.issues[0]?.path.join('.');
    const detail = field ? `: its ${field} is missing or wrong` : '';
    throw new InputError(`the baseline ${path} is not a report that this bilge can read${detail}; ${MAKE_ONE}`);
  }
  if (data.command !== 'lint') throw new InputError(`the baseline ${path} is a report of ${data.command}; ${MAKE_ONE}`);
  if (data.coverage.linted?.known)
    throw new InputError(`the baseline ${path} was made with --baseline, and lacks what that hid; make it without`);
  const realPaths: Baseline['realPaths'] = new Map();
  for (const file of new Set(data.findings.flatMap(({ subject }) => subject.file ?? []))) {
    const path = await onFile('realpath', file).catch(() => undefined);
    if (path !== undefined) realPaths.set(file, path);
  }
  return { ...data, realPaths };
}

/** Those that the baseline has, and no more severe. Each of its findings stands for one, so a copy is new. */
export function knownFindings(
  { findings, realPaths }: Baseline,
  current: Reviewed[],
  read?: ReadonlySet<string>,
): Set<Reviewed> {
  const known = new Set<Reviewed>();
  // A file that is still there, and was not read, has not been renamed: it keeps its own findings.
  const isElsewhere = (path?: string): boolean => path !== undefined && read?.has(path) === false;
  const unmatched = new Set(findings.filter(({ subject }) => !isElsewhere(realPaths.get(subject.file))));
  function match(keyOf: (earlier: Earlier) => string, keysOf: (reviewed: Reviewed) => string[]): void {
    const byKey = groupBy([...unmatched], keyOf);
    for (const reviewed of current) {
      const alike = known.has(reviewed) ? [] : keysOf(reviewed).flatMap((key) => byKey.get(key) ?? []);
      const earlier = alike.find((each) => unmatched.has(each) && isAtLeast(each.severity, reviewed.finding.severity));
      if (earlier && unmatched.delete(earlier)) known.add(reviewed);
    }
  }
  // Of the objects that are alike, as in overlays, the first has the plain id, and which is first can change.
  match(
    ({ id, subject }) => `${id} ${tidy(subject.file)}`,
    ({ ids, finding }) => ids.map((id) => `${id} ${tidy(finding.subject.file)}`),
  );
  match(
    ({ id }) => id,
    ({ ids }) => ids,
  );
  // A later one, in a file that was renamed.
  match(wordsOf, ({ finding }) => [wordsOf(finding)]);
  return known;
}

/** The faults in files' text that the baseline has too. A file that cannot be opened is never one of them. */
export function knownFaults({ sources }: Baseline, current: SourceStatus[]): Set<SourceStatus> {
  const keyOf = ({ name, detail = '' }: Pick<SourceStatus, 'name' | 'detail'>): string =>
    `${tidy(name)} ${detail.replace(/^[^:]*: |\[\d+\]/g, '')}`;
  const earlier = groupBy(
    sources.filter(({ line }) => line !== undefined),
    keyOf,
  );
  return new Set(current.filter((each) => each.line !== undefined && earlier.get(keyOf(each))?.pop()));
}

function wordsOf({ rule, subject: { kind, namespace, name }, summary }: Earlier): string {
  return JSON.stringify([rule, kind, namespace, name, summary]);
}

function tidy(file = ''): string {
  return posix.normalize(file.replaceAll('\\', '/'));
}
