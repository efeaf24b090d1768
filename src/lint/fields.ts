// A manifest has passed no validation, so any field may hold anything.
export type FieldPath = readonly (string | number)[];

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function valueAt(root: unknown, ...path: FieldPath): unknown {
  return path.reduce<unknown>(
    (value, key) => (typeof value === 'object' && value !== null ? Reflect.get(value, key) : undefined) ?? undefined,
    root,
  );
}

export function textAt(root: unknown, ...path: FieldPath): string | undefined {
  const value = valueAt(root, ...path);
  return (typeof value === 'string' && value !== '') || typeof value === 'number' ? String(value) : undefined;
}

export function listAt(root: unknown, ...path: FieldPath): unknown[] {
  const value = valueAt(root, ...path);
  return Array.isArray(value) ? value : [];
}

export function textsAt(root: unknown, ...path: FieldPath): Record<string, string> {
  const value = valueAt(root, ...path);
  return Object.fromEntries(Object.keys(isMapping(value) ? value : {}).map((key) => [key, textAt(value, key) ?? '']));
}

/** The words of an annotation such as "a, b". */
export function wordsAt(root: unknown, ...path: FieldPath): string[] {
  return textAt(root, ...path)?.match(/[^\s,]+/g) ?? [];
}

/** "spec.volumes[0].emptyDir" */
export function describePath(path: FieldPath): string {
  return path
    .map((key) => (typeof key === 'number' ? `[${key}]` : `.${key}`))
    .join('')
    .slice(1);
}

// The API server refuses each of the next three as it is written, and `lint` says so. The checks go by what was meant.

/** In quotes too. */
export function numberAt(root: unknown, ...path: FieldPath): number | undefined {
  const value = valueAt(root, ...path);
  if (typeof value === 'string') return /^(0|[1-9]\d{0,14})$/.test(value) ? Number(value) : undefined;
  return Number.isInteger(value) ? (value as number) : undefined;
}

/** In quotes too. */
export function flagAt(root: unknown, ...path: FieldPath): boolean | undefined {
  const value = valueAt(root, ...path);
  if (typeof value === 'boolean') return value;
  const word = choiceAt(['true', 'false'], value);
  return word === undefined ? undefined : word === 'true';
}

/** In any case. */
export function choiceAt(choices: readonly string[], root: unknown, ...path: FieldPath): string | undefined {
  const word = textAt(root, ...path)?.toLowerCase();
  return choices.find((choice) => choice.toLowerCase() === word);
}
