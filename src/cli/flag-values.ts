import { InvalidArgumentError } from 'commander';
import { parseDuration } from '../core/duration.ts';
import { joinNamespaces, namespacesIn } from '../core/namespaces.ts';
import { ACTION_ID } from '../core/past.ts';
import { parseQuantity } from '../core/quantity.ts';
import type { Address } from '../daemon/options.ts';

export function among(choices: string[], values: string[]): string[] {
  if (!values.every((each) => choices.includes(each)))
    throw new InvalidArgumentError(`Choose from ${choices.join(', ')}.`);
  return values;
}

/** An empty value is most often an unset shell variable, and must not widen what a command reaches. */
export function text(value: string): string {
  if (value.trim() === '') throw new InvalidArgumentError('It is empty.');
  return value;
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, ...value.split(',').map((each) => text(each).trim())];
}

export function namespaces(value: string, earlier?: string): string {
  return joinNamespaces(repeated(value, namespacesIn(earlier)));
}

/** A second selector narrows the first. Were it to take its place, a command could reach more than was meant. */
export function labels(value: string, earlier?: string): string {
  return earlier === undefined ? text(value) : `${earlier},${text(value)}`;
}

/** Whole, since a directory's name for a group has commas in it. */
export function identity(value: string): string {
  if (/\p{Cc}/u.test(text(value))) throw new InvalidArgumentError('It holds a control character.');
  return value;
}

export function duration(value: string): number {
  const milliseconds = parseDuration(value);
  if (milliseconds === undefined) throw new InvalidArgumentError('Write a duration such as 0s, 10m or 1h30m.');
  return milliseconds;
}

export function since(value: string): { agoMs: number } | { at: number } {
  const agoMs = parseDuration(value);
  if (agoMs !== undefined) return { agoMs };
  // With no zone, a time would mean another on each machine.
  const at = /^\d{4}-\d\d-\d\d(T\d\d:\d\d(:[\d.]+)?(Z|[+-]\d\d:\d\d))?$/.test(value) ? Date.parse(value) : NaN;
  if (Number.isNaN(at))
    throw new InvalidArgumentError('Write a duration such as 12h, or a time such as 2026-03-02T09:00:00Z.');
  return { at };
}

export function actionId(value: string): string {
  if (!ACTION_ID.test(value)) throw new InvalidArgumentError('Write twelve hex digits, as bilge history prints them.');
  return value;
}

export function count(value: string): number {
  if (!/^[1-9]\d*$/.test(value)) throw new InvalidArgumentError('Write a whole number, 1 or more.');
  return Number(value);
}

export function positiveDuration(value: string): number {
  const milliseconds = duration(value);
  if (milliseconds < 1000 || milliseconds > 86_400_000) throw new InvalidArgumentError('Write from 1s to 24h.');
  return milliseconds;
}

export function address(value: string): Address {
  const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]*)):(\d{1,5})$/i.exec(value) ?? [];
  if (port === undefined || Number(port) > 65_535)
    throw new InvalidArgumentError('Write an address such as :9757 or 127.0.0.1:9757.');
  return { host: bracketed ?? (plain === '' ? undefined : plain), port: Number(port) };
}

export function objectName(value: string): string {
  if (!/^[a-z\d]([a-z\d.-]{0,251}[a-z\d])?$/.test(text(value)))
    throw new InvalidArgumentError('Write one name, of lower-case letters, digits, dots and dashes.');
  return value;
}

export function port(value: string): number {
  if (!/^\d+$/.test(value) || Number(value) > 65_535) throw new InvalidArgumentError('Write a number from 0 to 65535.');
  return Number(value);
}

export function wholeSeconds(value: string): number {
  const milliseconds = duration(value);
  if (milliseconds < 1000 || milliseconds % 1000 !== 0)
    throw new InvalidArgumentError('Write whole seconds, 1s or more, such as 6h.');
  return milliseconds;
}

export function concurrencyPolicy(value: string): string {
  if (value !== 'Forbid' && value !== 'Replace') throw new InvalidArgumentError('Choose Forbid or Replace.');
  return value;
}

/** The floor catches 64m, which is 0.064 bytes. */
export function sizeLimit(value: string): string {
  if ((parseQuantity(value) ?? 0) < 2 ** 20)
    throw new InvalidArgumentError('Write a quantity of 1Mi or more, such as 256Mi or 1Gi.');
  return value;
}
