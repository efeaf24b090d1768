// The API server and its controllers say who refused them only in prose.
import { shortMessage } from '../../evidence/pods/pod.ts';
import type { Complaint, Culprits } from './deletions.ts';

export function allIn(
  message: string,
  pattern: RegExp,
  nameOf = (match: string[]): string => match[1] ?? '',
): string[] {
  return [...new Set([...message.matchAll(pattern)].map(nameOf))];
}

export function culpritsIn(message: string): Culprits {
  return {
    failedWebhooks: allIn(message, /(?:failed calling|admission) webhook \\?"([^"\\\s]+)/g),
    failedPolicies: allIn(
      message,
      /(?:ValidatingAdmissionPolicy|policy) '([^'\s]+)'(?: with binding '[^']*')? denied request/g,
    ),
    unconverted: allIn(
      message,
      /conversion webhook for ([a-z\d.-]+)\/\w+, Kind=(\w+) (?:failed|returned)/g,
      ([, group = '', kind = '']) => `${kind}.${group}`,
    ),
  };
}

export function complaintOf({ uid, message }: { uid: string; message: string }): Complaint {
  return { uid, message: shortMessage(message), ...culpritsIn(message) };
}
