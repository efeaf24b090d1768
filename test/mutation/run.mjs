// Turns off each guard in turn, and expects a unit test to fail. Arguments narrow it to paths that contain them.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { relative } from 'node:path';
import { createVitest } from 'vitest/node';
import { markdownAsText } from '../../vitest.config.mjs';
import { guardsOf, withSwitches } from './guards.mjs';
import { HARMLESS } from './harmless.mjs';

if (!existsSync('/etc/lab')) {
  console.error('This runs bilge without its guards, so it runs only in the lab: use `npm run test:mutation`.');
  process.exit(2);
}

/** The first pattern that matches a file says how much of it is guards. See `guardsOf`. */
const REACH = [
  [/^src\/(engine\/(run|execute|confirm|lock)|actions\/keep-guard)\.ts$/, 'exits'],
  [
    /^src\/(actions\/|teardown\/actions\/|engine\/(budget|pace|lock\/|signal-gauge)|platform\/kube\/throttle)|\.action\.ts$/,
    'refusals',
  ],
  [/^src\/(lint\/fix|daemon\/notify)\//, 'exits'],
  [/^src\/(core|evidence|leaks|relieve|teardown)\//, 'reasons'],
];
/** The first pattern that matches a file says which tests may miss its guards. */
const TESTS = [
  [/^src\/lint\//, ['test/unit/lint/fix.test.ts']],
  [/^src\/daemon\//, ['test/unit/daemon/notify.test.ts']],
  [
    /^src\//,
    [
      'test/unit/{actions,leaks,relieve,teardown}/**/*.test.ts',
      'test/unit/engine/*.test.ts',
      'test/unit/commands/history/undo.test.ts',
      'test/unit/platform/throttle.test.ts',
    ],
  ],
];
const read = (path) => readFileSync(path, 'utf8');
const sources = readdirSync('src', { recursive: true })
  .map((name) => `src/${name}`)
  .filter((path) => path.endsWith('.ts'))
  .sort();
const chosen = process.argv.slice(2);
const guards = sources
  .filter((path) => chosen.length === 0 || chosen.some((part) => path.includes(part)))
  .flatMap((path) => {
    const reach = REACH.find(([pattern]) => pattern.test(path))?.[1];
    return reach ? guardsOf(path, read(path), reach) : [];
  })
  .map((guard, id) => ({ ...guard, id }));

const switches = {
  name: 'switches',
  enforce: 'pre',
  transform(text, file) {
    const own = guards.filter(({ path }) => path === relative('.', file));
    return own.length > 0 ? { code: withSwitches(text, own), map: null } : null;
  },
};
const vitest = await createVitest(
  'test',
  {
    config: false,
    watch: false,
    include: [...new Set(guards.flatMap(({ path }) => TESTS.find(([pattern]) => pattern.test(path))[1]))],
    setupFiles: 'test/mutation/switch.mjs',
    reporters: [{}],
    silent: true,
    cache: false,
    maxWorkers: 2,
    testTimeout: 30_000,
  },
  { plugins: [switches, markdownAsText], cacheDir: '/tmp/vite' },
);
await vitest.standalone();

async function run(specifications, guard) {
  vitest.provide('guard', guard);
  const { testModules } = await vitest.runTestSpecifications(specifications);
  const asked = testModules.filter(({ moduleId }) => specifications.some((each) => each.moduleId === moduleId));
  const broken = asked.find((module) => module.errors().length > 0);
  if (broken) throw new Error(`${broken.moduleId} did not load: ${broken.errors()[0].message}`);
  return asked.flatMap(({ children }) => [...children.allTests()]);
}

const hasFailed = (test) => test.result().state === 'failed';
const all = await run(await vitest.globTestSpecifications(), -1);
for (const test of all.filter(hasFailed)) console.log(`left out, as it fails with every guard on: ${test.fullName}`);
const baseline = all
  .filter((test) => test.result().state === 'passed')
  .map((test) => ({ id: test.id, file: test.module.moduleId, tripped: test.meta().tripped ?? [] }));

/** Only a test that trips a guard can miss it. Those that trip the fewest are most likely to be about it. */
async function isMissed({ id }) {
  const tests = baseline.filter(({ tripped }) => tripped.includes(id));
  tests.sort((a, b) => a.tripped.length - b.tripped.length);
  for (const file of new Set(tests.map((test) => test.file))) {
    const ids = tests.filter((test) => test.file === file).map((test) => test.id);
    for (const testIds of [ids.slice(0, 3), ids.slice(3)].filter(({ length }) => length > 0)) {
      const results = await run([vitest.getRootProject().createSpecification(file, { testIds })], id);
      if (results.some((test) => testIds.includes(test.id) && hasFailed(test))) return true;
    }
  }
  return false;
}

const tally = { killed: 0, harmless: 0, survived: 0 };
for (const guard of guards) {
  const why = HARMLESS[guard.path]?.[guard.text];
  const verdict = (await isMissed(guard)) ? 'killed' : why ? 'harmless' : 'survived';
  tally[verdict]++;
  if (verdict !== 'killed')
    console.log(`${verdict}  ${guard.path}:${guard.line}  ${guard.text}${why ? `: ${why}` : ''}`);
}
await vitest.close();
console.log(`${guards.length} guards: ${tally.killed} killed, ${tally.harmless} harmless, ${tally.survived} survived`);
process.exit(tally.survived > 0 || all.some(hasFailed) ? 1 : 0);
