// Sources keep no Secret, environment or mount option. What is left to guard is text that other programs wrote.
import type { Snapshot } from './snapshot.ts';

const SENSITIVE = String.raw`(?:passw(?:or)?d|passphrase|\bpass|secret|token|credentials?|(?:api|access|account|private)[-_]?key)`;
const QUOTED = String.raw`"(?:[^"\\]|\\.)*"?`;
const VALUE = String.raw`(?:${QUOTED}|'[^']*'?|[^\s"']+)`;

/** Each keeps its first group, and loses the rest of its match. */
const LEAKS = [
  /(:\/\/)[^\s/"]+(?=@(?!sha\d+:))/g,
  /(:\/\/[^\s?"]+\?)[^\s"]+/g,
  /(\b(?:Bearer|Basic) )[\w.~+/=-]{12,}/g,
  /()\beyJ[\w-]{8,}\.[\w.-]+/g,
  // Mount options, as the kubelet quotes them when a mount fails.
  /(\s-o )\S+/g,
  // A runtime quotes the variable or the command that it refuses, and the API server the value.
  new RegExp(String.raw`(\b(?:exec:|environment variable:?|Invalid value:) )${QUOTED}`, 'g'),
  new RegExp(String.raw`(\b[A-Z][A-Z\d_]+=)${VALUE}`, 'g'),
  new RegExp(String.raw`(${SENSITIVE}(?:[\w-]{0,20}=|\\?": ?))${VALUE}`, 'gi'),
  new RegExp(String.raw`(\b(?:password|passphrase|token): )(?:${QUOTED}|(?=\S*\d)\S{8,})`, 'gi'),
];

const FREE_TEXT = new Set(['message', 'detail', 'server', 'sign', 'command', 'image', 'runtimeEndpoint']);
const SENSITIVE_LABEL = new RegExp(`${SENSITIVE}$`, 'i');

export function redactText(text: string): string {
  return LEAKS.reduce((result, leak) => result.replace(leak, '$1[redacted]'), text);
}

/** A copy that may be passed on. It goes by fields' names, so that it covers the parts of every source. */
export function redact(snapshot: Snapshot): Snapshot {
  // A template's digest would let a guess at an environment value be checked. Rules only ask whether two are equal.
  const templates = new Map<string, string>();
  const text = JSON.stringify(snapshot, (key, value: unknown) => {
    if (key === 'labels' && typeof value === 'object' && value !== null)
      return Object.fromEntries(Object.entries(value).filter(([name]) => !SENSITIVE_LABEL.test(name)));
    if (typeof value !== 'string') return value;
    if (key !== 'template') return FREE_TEXT.has(key) ? redactText(value) : value;
    if (!templates.has(value)) templates.set(value, String(templates.size + 1));
    return templates.get(value);
  });
  return JSON.parse(text) as Snapshot;
}
