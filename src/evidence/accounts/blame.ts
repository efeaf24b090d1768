// Names an account's holders in a few words.
import { REST, type Account, type Holding } from '../../core/account.ts';
import type { Subject } from '../../core/finding.ts';
import { describeObject } from '../../core/object.ts';
import { counted, formatCount } from '../../core/prose.ts';
import { formatBytes } from '../../core/quantity.ts';
import { totalOf } from './holders.ts';

/** A part stands for its parent from this share of it. */
const MOST_OF = 0.5;
/** Growth is to blame from this share of the account's. */
const GROWTH_SHARE = 0.25;

export function formatIn({ unit }: Pick<Account, 'unit'>, amount: number): string {
  return unit === 'bytes' ? formatBytes(amount) : `${amount < 0 ? '-' : ''}${formatCount(Math.abs(amount))}`;
}

/** With no figure that moves: "Deployment shop/cart", "/var/crash" */
export function nameHolder({ subject, what }: Holding): string {
  if (subject.kind === REST.kind) return what;
  if (subject.kind === 'Images') return subject.name === 'unused' ? 'unused images' : 'images in use';
  if (subject.kind === 'Kernel') return `the kernel's ${subject.name.replaceAll('-', ' ')}`;
  return ['Path', 'Resource'].includes(subject.kind) ? subject.name : describeObject(subject);
}

/** "Deployment shop/cart, 3 pods" */
export function describeHolder(holder: Holding): string {
  const { subject, what } = holder;
  if ([REST.kind, 'Images'].includes(subject.kind)) return what;
  return what === '' || subject.kind === 'Kernel' ? nameHolder(holder) : `${nameHolder(holder)}, ${what}`;
}

/** Without what its parent has said: "writable layer of app" */
export function describePart(part: Holding, parent: Holding): string {
  const { subject, what } = part;
  if (subject.kind === 'Image' || (subject.kind === 'Process' && what === '')) return subject.name;
  if (subject.kind === 'Pod' && subject.uid !== undefined && parent.subject.kind !== 'Pod' && what !== '') {
    const isOnlyPod = parent.parts?.every((each) => each.subject.kind !== 'Pod' || each.subject.uid === subject.uid);
    return isOnlyPod ? what : `${what} in ${subject.name}`;
  }
  if (what === '') return nameHolder(part);
  if (subject.kind === REST.kind || nameHolder(part) === nameHolder(parent)) return what;
  return `${nameHolder(part)} (${what})`;
}

/** The folder or process, at any depth, that holds most of it or adds most to it. */
export function coreOf(holding: Holding): Holding | undefined {
  const [first] = holding.parts ?? [];
  if (!first || first.subject.kind === REST.kind) return undefined;
  const [part, whole] =
    (holding.perHour ?? 0) > 0 ? [first.perHour ?? 0, holding.perHour ?? 0] : [first.amount, holding.amount];
  return part >= MOST_OF * whole ? (coreOf(first) ?? first) : undefined;
}

/** The first `most`, and one that stands for the others. */
export function folded(holders: Holding[], most: number): Holding[] {
  if (holders.length <= most + 1) return holders;
  const others = holders.slice(most);
  const rates = others.flatMap(({ perHour }) => perHour ?? []);
  const isCountable = others.every(({ subject }) => subject.kind !== REST.kind);
  const what = isCountable ? counted(others.length, rates.length > 0 ? 'other holder' : 'smaller holder') : 'the rest';
  const perHour = rates.length > 0 ? rates.reduce((sum, rate) => sum + rate) : undefined;
  return [...holders.slice(0, most), { subject: REST, what, amount: totalOf(others), perHour }];
}

function isReserved({ kind, name }: Subject): boolean {
  return kind === 'Kernel' && name.startsWith('reserved-');
}

/** Whoever adds a good part of the growth, or else holds the most. Nobody can give reserved blocks back. */
export function topHolderOf({ holders, perHour = 0 }: Account): { holder: Holding; isGrowing: boolean } | undefined {
  const named = holders.filter(({ subject }) => subject.kind !== REST.kind && !isReserved(subject));
  const [first] = named;
  if (first && perHour > 0 && (first.perHour ?? 0) >= GROWTH_SHARE * perHour) return { holder: first, isGrowing: true };
  const [holder] = named.toSorted((a, b) => b.amount - a.amount);
  return holder && { holder, isGrowing: false };
}

/** Of what may be used before trouble starts: 1 is all. */
export function nearnessOf({ used, limit, evictsAt = limit }: Pick<Account, 'used' | 'limit' | 'evictsAt'>): number {
  return evictsAt > 0 ? used / evictsAt : 0;
}
