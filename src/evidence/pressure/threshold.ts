import { InputError } from '../../core/errors.ts';
import { formatCount } from '../../core/prose.ts';
import { formatBytes, parseQuantity } from '../../core/quantity.ts';
import { SIGNALS, type Signal } from '../../core/signal.ts';
import {
  amountOf,
  poolOf,
  resourceOf,
  type Amount,
  type EvictionThresholds,
  type PressureParts,
  type Reading,
  type RunningThresholds,
  type Scarce,
  type Target,
} from './pressure.ts';

/** Of a signal's capacity. */
export const DEFAULT_MARGIN_PERCENT = 5;

const MiB = 2 ** 20;
const GiB = 2 ** 30;

/** The kubelet's hard thresholds, when it is given none. */
export const STOCK_THRESHOLDS = {
  'memory.available': { quantity: 100 * MiB },
  'nodefs.available': { percent: 10 },
  'nodefs.inodesFree': { percent: 5 },
  'imagefs.available': { percent: 15 },
  'imagefs.inodesFree': { percent: 5 },
} satisfies EvictionThresholds['hard'];

const STAND_INS: Record<Signal, Amount> = {
  ...STOCK_THRESHOLDS,
  'allocatableMemory.available': STOCK_THRESHOLDS['memory.available'],
  'containerfs.available': STOCK_THRESHOLDS['nodefs.available'],
  'containerfs.inodesFree': STOCK_THRESHOLDS['nodefs.inodesFree'],
  'pid.available': { percent: 5 },
};

/** A margin above a fixed quantity is a share of at most this: a node with 20 GiB of memory to spare is not short. */
const MARGIN_BASES: Partial<Record<Scarce, number>> = { memoryBytes: 10 * GiB, diskBytes: 200 * GiB };

export function isSignal(name: string): name is Signal {
  return SIGNALS.some((signal) => signal === name);
}

export function isInBytes(signal: Signal): boolean {
  return resourceOf(signal) === 'memoryBytes' || resourceOf(signal) === 'diskBytes';
}

/** Whether the two measure one thing, as nodefs and imagefs do on a node with one disk. */
export function isSameResource(a: Reading, b: Reading): boolean {
  return poolOf(a) === poolOf(b);
}

/** "15%" or "500Mi" */
export function parseAmount(text: string): Amount | undefined {
  if (/^(\d+(\.\d*)?|\.\d+)%$/.test(text)) return parseFloat(text) <= 100 ? { percent: parseFloat(text) } : undefined;
  const quantity = parseQuantity(text);
  return quantity === undefined || quantity < 0 || quantity > Number.MAX_SAFE_INTEGER ? undefined : { quantity };
}

/** `>` and `>=` say what is wanted, and the kubelet's `<` what is not. All three mean the same. */
export function parseTarget(text: string): Target {
  const refusal = (cause: string): InputError => new InputError(`"${text}" is not a target: ${cause}`);
  const [, signal, value] = /^([^<>]*)(?:>=|>|<)(.*)$/s.exec(text)?.map((part) => part.trim()) ?? [];
  if (signal === undefined || value === undefined)
    throw refusal("write it as 'nodefs.inodesFree>15%', in quotes, or the shell takes the > for itself");
  if (!isSignal(signal)) throw refusal(`the signals are ${SIGNALS.join(', ')}`);
  if (/[<>]/.test(value)) throw refusal('give one signal at a time');
  const amount = parseAmount(value);
  if (!amount) throw refusal('the amount must be a percentage such as 15%, or a quantity such as 500Mi');
  if ('percent' in amount) {
    if (amount.percent === 0 || amount.percent === 100) throw refusal('a percentage must be above 0 and below 100');
    return { signal, amount };
  }
  if (amount.quantity < 1 || value.endsWith('m'))
    throw refusal('a quantity must be 1 or more, and m means thousandths: mebibytes are Mi');
  return { signal, amount: { quantity: Math.ceil(amount.quantity) } };
}

/** As `parseTarget` reads it. */
export function formatTarget({ signal, amount }: Target): string {
  if ('percent' in amount) return `${signal}>${amount.percent}%`;
  const units = isInBytes(signal) ? ['', 'Ki', 'Mi', 'Gi', 'Ti'] : [''];
  const power = Math.max(
    0,
    units.findLastIndex((_, index) => amount.quantity % 1024 ** index === 0),
  );
  return `${signal}>${amount.quantity / 1024 ** power}${units[power] ?? ''}`;
}

/** "1.5 GiB" or "12,000" */
export function formatAmount(signal: Signal, amount: number): string {
  return isInBytes(signal) ? formatBytes(amount) : formatCount(amount);
}

/** The higher of the hard and the soft threshold: the first that a shrinking signal meets. */
function thresholdOf({ hard, soft }: EvictionThresholds, reading: Reading): Amount | undefined {
  const amounts = [hard[reading.signal], soft[reading.signal]].filter((amount) => amount !== undefined);
  return amounts.sort((a, b) => amountOf(b, reading) - amountOf(a, reading))[0];
}

/** The kubelet evicts when less than this is available, by any signal of the reading's resource. */
export function evictionPoint(parts: Partial<PressureParts>, reading: Reading): number | undefined {
  const thresholds = parts['eviction-thresholds'];
  const points = twinsOf(parts, reading).flatMap((twin) => {
    const threshold = thresholds && thresholdOf(thresholds, twin);
    return threshold ? amountOf(threshold, twin) : [];
  });
  return points.length > 0 ? Math.max(...points) : undefined;
}

/** Every signal that measures what this one does, itself included. */
export function twinsOf({ signals = [] }: Partial<PressureParts>, reading: Reading): Reading[] {
  return signals.filter((other) => isSameResource(reading, other));
}

/** A stock threshold stands in for a missing one, unless the node guards the same resource under another signal. */
export function defaultTargets(thresholds: RunningThresholds, readings: Reading[], marginPercent: number): Target[] {
  return readings.flatMap((reading) => {
    const { signal } = reading;
    const isGuarded = readings.some((other) => isSameResource(reading, other) && thresholdOf(thresholds, other));
    const threshold = isGuarded ? thresholdOf(thresholds, reading) : STAND_INS[signal];
    if (!threshold) return [];
    const reclaim = thresholds.minimumReclaim[signal] ?? { percent: 0 };
    return { signal, amount: withMargin([threshold, reclaim], reading, marginPercent), isGuess: thresholds.isUnknown };
  });
}

function withMargin(amounts: Amount[], reading: Reading, marginPercent: number): Amount {
  const { signal, capacity } = reading;
  if (amounts.every((amount) => 'percent' in amount)) {
    const percent = amounts.reduce((sum, amount) => sum + amount.percent, marginPercent);
    return { percent: Math.min(100, Number(percent.toFixed(6))) };
  }
  const margin = (Math.min(capacity, MARGIN_BASES[resourceOf(signal)] ?? Infinity) * marginPercent) / 100;
  const step = isInBytes(signal) ? MiB : 1;
  return {
    quantity: amounts.reduce((sum, amount) => sum + amountOf(amount, reading), Math.ceil(margin / step) * step),
  };
}
