// The schedules that Kubernetes accepts, which are those of robfig/cron v3's standard parser.
import { parseDuration } from './duration.ts';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const SEARCH_LIMIT = 5 * 366 * DAY;
const MOST_OFFSETS_KEPT = 1000;

/** The first run after a time. Undefined if there is none within five years, as for 30 February. */
export type Schedule = (after: number) => number | undefined;

interface Bounds {
  min: number;
  max: number;
  names?: string[];
}

interface Field {
  values: Set<number>;
  star: boolean;
}

const FIELDS: Bounds[] = [
  { min: 0, max: 59 },
  { min: 0, max: 23 },
  { min: 1, max: 31 },
  { min: 1, max: 12, names: 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ') },
  { min: 0, max: 6, names: 'sun mon tue wed thu fri sat'.split(' ') },
];

const MACROS = new Map([
  ['@yearly', '0 0 1 1 *'],
  ['@annually', '0 0 1 1 *'],
  ['@monthly', '0 0 1 * *'],
  ['@weekly', '0 0 * * 0'],
  ['@daily', '0 0 * * *'],
  ['@midnight', '0 0 * * *'],
  ['@hourly', '0 * * * *'],
]);

const zones = new Map<string, (time: number) => number>();

/** Undefined for what Kubernetes would reject. With no zone it uses its controller's, which is taken to be UTC. */
export function parseSchedule(text: string, timeZone = 'UTC'): Schedule | undefined {
  const [, zone = timeZone, expression = ''] = /^(?:(?:CRON_)?TZ=(\S+)\s+)?(.*)$/s.exec(text) ?? [];
  const offsetAt = zones.get(zone) ?? offsetsOf(zone);
  if (!offsetAt) return undefined;
  zones.set(zone, offsetAt);
  if (expression.startsWith('@every ')) return parseInterval(expression.slice('@every '.length));

  const words = (MACROS.get(expression) ?? expression).trim().split(/\s+/);
  const [minute, hour, day, month, weekday] = FIELDS.map((bounds, index) => parseField(words[index] ?? '', bounds));
  if (words.length !== FIELDS.length || !minute || !hour || !day || !month || !weekday) return undefined;

  return searchWallClock(offsetAt, (wall) => {
    const [onDay, onWeekday] = [day.values.has(wall.getUTCDate()), weekday.values.has(wall.getUTCDay())];
    const today = day.star || weekday.star ? onDay && onWeekday : onDay || onWeekday;
    if (!today || !month.values.has(wall.getUTCMonth() + 1)) return DAY;
    if (!hour.values.has(wall.getUTCHours())) return HOUR;
    return minute.values.has(wall.getUTCMinutes()) ? undefined : MINUTE;
  });
}

/** A time that a clock change skips does not run, and one that it repeats runs twice. */
function searchWallClock(offsetAt: (time: number) => number, unitToSkip: (wall: Date) => number | undefined): Schedule {
  return (after) => {
    let time = (Math.floor(after / MINUTE) + 1) * MINUTE;
    while (time < after + SEARCH_LIMIT) {
      const offset = offsetAt(time);
      const unit = unitToSkip(new Date(time + offset));
      if (unit === undefined) return time;
      const next = time + unit - ((time + offset) % unit);
      time = offsetAt(next) === offset ? next : time + MINUTE;
    }
    return undefined;
  };
}

/** A Job is named for its minute, so a second tick within one minute makes none. */
function parseInterval(text: string): Schedule | undefined {
  const interval = parseDuration(text);
  if (interval === undefined) return undefined;
  const step = Math.max(1, Math.floor(interval / 1000)) * 1000;
  return (after) => {
    const start = Math.floor(after / 1000) * 1000;
    return start + Math.ceil((MINUTE - (start % MINUTE)) / step) * step;
  };
}

function parseField(text: string, bounds: Bounds): Field | undefined {
  const field: Field = { values: new Set(), star: false };
  for (const range of text.split(',').filter(Boolean)) {
    const [, star, first, last, stride] = /^(?:([*?])|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/.exec(range) ?? [];
    const from = star ? bounds.min : valueOf(first, bounds);
    const to = star || (stride && !last) ? bounds.max : valueOf(last ?? first, bounds);
    const step = Number(stride ?? 1);
    if (!(from >= bounds.min && from <= to && to <= bounds.max && step > 0)) return undefined;
    for (let value = from; value <= to; value += step) field.values.add(value);
    field.star ||= star !== undefined && step === 1;
  }
  return field.values.size > 0 ? field : undefined;
}

function valueOf(word = '', { min, names = [] }: Bounds): number {
  if (/^\d+$/.test(word)) return Number(word);
  return names.includes(word.toLowerCase()) ? min + names.indexOf(word.toLowerCase()) : NaN;
}

/** How far a zone's clocks are ahead of UTC. Intl is slow, and clocks change only on a quarter of an hour. */
function offsetsOf(timeZone: string): ((time: number) => number) | undefined {
  if (timeZone === 'UTC') return () => 0;
  let format: Intl.DateTimeFormat;
  try {
    format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  } catch {
    return undefined;
  }
  const known = new Map<number, number>();
  return (time) => {
    const quarter = Math.floor(time / (15 * MINUTE));
    let offset = known.get(quarter);
    if (offset === undefined) {
      const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(time)) ?? [];
      offset = (sign === '-' ? -1 : 1) * (Number(hours) * HOUR + Number(minutes) * MINUTE);
      if (known.size >= MOST_OFFSETS_KEPT) known.clear();
      known.set(quarter, offset);
    }
    return offset;
  };
}
