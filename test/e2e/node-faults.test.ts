import { afterEach, beforeAll, describe, expect } from 'vitest';
import { describeLab } from '../lab/harness.ts';
import { clockTests } from './node-faults/clock.ts';
import { diskTests } from './node-faults/disks.ts';
import { guardTests, plantHogs } from './node-faults/guards.ts';
import { hungHomeTests } from './node-faults/hung-home.ts';
import { hungJournalTest, journalTests } from './node-faults/journal.ts';
import { lostReaderTests } from './node-faults/lost-reader.ts';
import { processTests, silentRuntimeTest } from './node-faults/processes.ts';
import { rivalTests } from './node-faults/rivals.ts';
import { healthyState } from './node-state.ts';

describeLab('on a faulty node', { disk: '1G' }, (lab) => {
  let healthy;
  beforeAll(async () => {
    await Promise.all([lab.fault('healthy'), lab.fault('spare-images'), plantHogs(lab)]);
    healthy = await healthyState(lab);
  });
  afterEach(async () => {
    expect(await healthyState(lab)).toBe(healthy);
  });

  // Both only wait for deadlines.
  describe.concurrent('what never answers', () => {
    silentRuntimeTest(lab);
    hungJournalTest(lab);
  });
  describe('a home folder with a server', () => hungHomeTests(lab));
  describe('processes', () => processTests(lab));
  describe('a wrong clock', () => clockTests(lab));
  describe('the loss of the reader', () => lostReaderTests(lab));
  describe('two runs at once', () => rivalTests(lab));
  describe('the last check before a step', () => guardTests(lab));
  describe('relieve', () => diskTests(lab));
  describe('the journal', () => journalTests(lab));
});
