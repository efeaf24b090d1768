// A Job that has been admitted is in no list until the API server has stored it. Slots stand for such Jobs meanwhile.
import { createHash } from 'node:crypto';

/** Names and UIDs are kept as digests, so that thousands of slots fit in one annotation. */
export interface Slot {
  cronJob: string;
  name: string;
  uid: string;
  at: number;
  /** Asked for by the CronJob controller, and not by hand. */
  scheduled: boolean;
}

/** By then, a Job that was admitted has been stored or never will be. */
export const IN_FLIGHT_MS = 10_000;
/** Outlasts any request whose list lacked the Job. After that, the CronJob's own status names it. */
export const SCHEDULED_KEPT_MS = 40_000;
/** No status names a Job made by hand, so its slot must outlast a watch that has silently stopped. */
const BY_HAND_KEPT_MS = 300_000;
const MOST_SLOTS = 2000;
const VERSION = 1;

export function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 8);
}

/** A second try at one name takes the place of the first. */
export function withSlot(slots: readonly Slot[], slot: Slot): Slot[] {
  const others = slots.filter(
    ({ cronJob, name, at, scheduled }) =>
      !(cronJob === slot.cronJob && name === slot.name) &&
      Math.abs(slot.at - at) < (scheduled ? SCHEDULED_KEPT_MS : BY_HAND_KEPT_MS),
  );
  return [...others, slot].slice(-MOST_SLOTS);
}

export function formatSlots(slots: readonly Slot[]): string {
  return JSON.stringify({ version: VERSION, slots });
}

/** What cannot be read counts as empty, and is overwritten. */
export function parseSlots(text: string | undefined): Slot[] {
  try {
    const { version, slots } = JSON.parse(text ?? '') as { version: unknown; slots: (Partial<Slot> | null)[] };
    return version === VERSION ? slots.filter((slot): slot is Slot => typeof slot?.at === 'number') : [];
  } catch {
    return [];
  }
}
