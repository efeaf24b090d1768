// `npm test [-- VITEST ARGUMENTS]`: runs every suite that can run here, and says which could not.
import { spawnSync } from 'node:child_process';
import path from 'node:path';
import { labObstacle, vmObstacle } from '../test/lab/availability.mjs';
import { installDependencies, project } from './dependencies.mjs';

const obstacle = await labObstacle();
if (obstacle && process.env.LAB_REQUIRED) {
  console.error(`LAB_REQUIRED is set, but the lab cannot run: ${obstacle}.`);
  process.exit(1);
}

installDependencies();
const vitest = path.join(project, 'node_modules/vitest/vitest.mjs');
const { status } = spawnSync(process.execPath, [vitest, 'run', ...process.argv.slice(2)], {
  cwd: project,
  stdio: 'inherit',
});
if (obstacle) console.log(`Skipped the suites in test/e2e, which need the lab: ${obstacle}. See docs/development.md.`);
const noVm = await vmObstacle();
if (noVm && !obstacle && !process.env.LAB_REQUIRED) console.log(`Skipped the suites that need the VM: ${noVm}.`);
process.exitCode = status ?? 1;
