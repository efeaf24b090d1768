import fc from 'fast-check';
import { expect, it } from 'vitest';
import { isoTime } from '../../../src/core/time.ts';

it('writes a time as toISOString does', () => {
  const dates = fc.oneof(
    fc.date({ noInvalidDate: true }),
    fc.date({ noInvalidDate: true, min: new Date(0), max: new Date(4e12) }),
  );
  fc.assert(
    fc.property(dates, (date) => isoTime(date.getTime()) === date.toISOString()),
    { seed: 1, numRuns: 500 },
  );
  expect(() => isoTime(NaN)).toThrow(RangeError);
});
