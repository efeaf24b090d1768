import { expect, test } from 'vitest';
import { observerOf } from '../../../../src/commands/observer.ts';
import { DEFAULT_SETTINGS } from '../../../../src/core/settings.ts';
import { podsWith } from '../../../../src/evidence/index.ts';
import { readSnapshot } from '../../../../src/evidence/read.ts';
import { redact } from '../../../../src/evidence/redact.ts';
import { defineSource, withDependencies } from '../../../../src/evidence/source.ts';
import { cronjobPileup } from '../../../../src/leaks/cronjob-pileup/index.ts';
import { MemoryCluster } from '../../../builders/cluster.ts';
import { oomPod } from '../../../builders/oom-pod.ts';
import { TabledCluster } from '../../../builders/pod-table.ts';

const ORIGIN = { scopes: ['cluster' as const] };

function namesAs(field: string, text?: Record<string, 'word'>) {
  const tally = () => {
    const names: string[] = [];
    return {
      add: (pod) => names.push(pod.metadata.name),
      result: () => ({ [field]: names }),
      sort: () => names.sort(),
    };
  };
  return podsWith({ watches: [], text, load: async () => tally });
}

test('one list feeds the collectors of rules, and of the sources that they read', async () => {
  const cluster = new TabledCluster(oomPod({}, 'web'));
  const later = defineSource({ name: 'later', role: 'other', needs: [namesAs('b')], load: async () => async () => 1 });
  const { parts } = await readSnapshot([namesAs('a'), later], { ...cluster.environment(), consistent: true }, ORIGIN);
  expect(parts.pods).toMatchObject({ a: ['web'], b: ['web'] });
  expect(cluster.asked).toHaveLength(1);
});

test("a snapshot keeps only the text that a collector's declaration allows", async () => {
  const sources = withDependencies([namesAs('undeclared'), namesAs('declared', { declared: 'word' })]);
  const snapshot = await readSnapshot(sources, new MemoryCluster([oomPod({}, 'web')]).environment(), ORIGIN);
  expect(redact(snapshot, sources).parts.pods).toMatchObject({
    declared: ['web'],
    undeclared: [expect.not.stringMatching('web')],
  });
});

test('a reading for one rule has what the others collect, since a saved one may be judged by them', async () => {
  const environment = new MemoryCluster([oomPod()]).environment();
  const choices = { rules: [cronjobPileup], settings: DEFAULT_SETTINGS, isSelected: () => true };
  const { snapshot } = await observerOf(choices, ORIGIN, { ...environment, stop: environment.signal, progress() {} })();
  expect(Object.keys(snapshot.parts.pods).sort()).toEqual([
    'backlogs',
    'ended',
    'loads',
    'ofJobs',
    'oomKilled',
    'terminating',
    'waiting',
  ]);
});
