// What an object's name, owners and field managers tell of whoever made it.
import type { Owner } from '../../core/object.ts';
import type { ApiMetadata } from '../../platform/kube/metadata.ts';

export interface ManagedFields {
  manager?: string;
  subresource?: string;
  time?: string;
}

/** On a Secret it holds the data. */
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g;
/** Kubernetes' own alphabet for suffixes, a hash in hex, a time, or letters and digits at random. */
const GENERATED_WORD = /^(?:(?!\d+$)[bcdfghj-np-tv-xz24-9]{5,10}|(?=.*\d)[\da-f]{6,}|(?=.*\d[a-z]).{5,})$/;
const SHORT_NUMBER = /^\d{1,7}$/;

/** `build-*` for `build-x7k2p` and for `build-17`. Only the first of these `isGenerated`. */
export function patternOf(name: string): { pattern: string; isGenerated: boolean } {
  const withoutIds = name.replace(UUID, '*');
  let isGenerated = withoutIds !== name;
  const pattern = withoutIds.replace(/[a-z\d]+/gi, (word) => {
    if (SHORT_NUMBER.test(word) || !GENERATED_WORD.test(word)) return word.replace(/\d+$/, '*');
    isGenerated = true;
    return '*';
  });
  return { pattern: pattern.replace(/\*(?:[-.:_]?\*)+/g, '*'), isGenerated };
}

/** A pattern that covers both. */
export function commonPattern(a: string, b: string): string {
  if (a === b) return a;
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return `${a.slice(0, length).replace(/[a-z\d]*\*?$/i, '')}*`;
}

/** Its controller, or else its first owner. */
export function ownerOf({ ownerReferences = [] }: ApiMetadata): Owner | undefined {
  const found = ownerReferences.find(({ controller }) => controller) ?? ownerReferences[0];
  return found && { apiVersion: found.apiVersion, kind: found.kind, name: found.name, uid: found.uid };
}

/** The field manager that wrote first, other than to a subresource such as the status. */
export function creatorOf(managedFields: readonly ManagedFields[] | undefined): string | undefined {
  let first: ManagedFields | undefined;
  for (const entry of managedFields ?? []) {
    if (!entry.subresource && (!first || (entry.time ?? '') < (first.time ?? ''))) first = entry;
  }
  return first?.manager;
}
