import type { Leak } from '../../core/finding.ts';
import { formatCount } from '../../core/prose.ts';
import { formatBytes } from '../../core/quantity.ts';

/** A very large object, and its longest list. */
export interface Swollen {
  kind: string;
  resource: string;
  namespace?: string;
  name: string;
  uid: string;
  /** The one that wrote last. */
  manager?: string;
  /** As JSON. */
  bytes: number;
  field: string;
  entries: number;
  distinct: number;
}

export function describeSwollen({
  kind,
  namespace,
  name,
  uid,
  manager,
  bytes,
  field,
  entries,
  distinct,
}: Swollen): Leak {
  const writer = manager ?? 'whatever writes it';
  const repeats = distinct * 2 <= entries;
  return {
    severity: repeats ? 'warning' : 'info',
    subject: { kind, namespace, name, uid },
    summary: `It has grown to ${formatBytes(bytes)} of JSON, with ${formatCount(entries)} entries in ${field}.`,
    cause: repeats
      ? `${writer} adds entries that are there already: only ${formatCount(distinct)} would be left without repeats`
      : `${writer} keeps them all in one object, which is stored whole at every change`,
    evidence: manager === undefined ? [] : [`last written by the field manager ${manager}`],
    held: { objects: 1 },
    outlook: 'it can no longer be changed once it is 1.5 MiB as stored, unless the limit of etcd was raised',
    remedy: {
      summary: `remove the ${repeats ? 'repeats' : 'entries that are no longer needed'} from ${field}`,
      steps: [],
    },
    prevention: `upgrade or repair ${writer}, so that it ${repeats ? 'adds an entry only once' : `bounds ${field}`}`,
  };
}
