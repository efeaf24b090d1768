// Dumps pass through converters and redactors, which put numbers in quotes and drop fields. Rules trust their objects.

type Fields = Record<string, unknown>;

const NUMBERS = {
  spec: [
    'activeDeadlineSeconds',
    'backoffLimit',
    'completions',
    'failedJobsHistoryLimit',
    'parallelism',
    'priority',
    'startingDeadlineSeconds',
    'successfulJobsHistoryLimit',
    'terminationGracePeriodSeconds',
    'ttlSecondsAfterFinished',
  ],
  status: ['active', 'failed', 'ready', 'succeeded', 'terminating'],
};

/** Takes the quotes off the numbers that rules read, in place. Returns what is wrong with the object even so. */
export function whyDamaged({
  metadata,
  spec,
  status,
}: {
  metadata: { name?: unknown; creationTimestamp?: unknown };
  spec?: unknown;
  status?: unknown;
}): string | undefined {
  if (typeof metadata.name !== 'string' || metadata.name === '') return 'has no name';
  if (!/^\d{4}-/.test(String(metadata.creationTimestamp)))
    return 'has no date for its creationTimestamp, as when a tool rewrites times as epoch seconds';
  const containers = ['initContainerStatuses', 'containerStatuses'].flatMap((list) => fieldsOf(status)[list] ?? []);
  const states = containers.flatMap((each) => [fieldsOf(each).state, fieldsOf(each).lastState]);
  const field =
    unquote(spec, NUMBERS.spec) ??
    unquote(status, NUMBERS.status) ??
    containers.map((each) => unquote(each, ['restartCount'])).find(Boolean) ??
    states.map((each) => unquote(fieldsOf(each).terminated, ['exitCode'])).find(Boolean);
  return field && `has text for its ${field}`;
}

/** Returns a field whose text is no number. */
function unquote(holder: unknown, names: string[]): string | undefined {
  const fields = fieldsOf(holder);
  for (const name of names) {
    const value = fields[name];
    if (typeof value !== 'string') continue;
    if (!/^-?\d+$/.test(value)) return name;
    fields[name] = Number(value);
  }
  return undefined;
}

function fieldsOf(value: unknown): Fields {
  return typeof value === 'object' && value !== null ? (value as Fields) : {};
}
