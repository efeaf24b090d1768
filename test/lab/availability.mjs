import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const labProgram = fileURLToPath(new URL('lab', import.meta.url));
export const vmProgram = fileURLToPath(new URL('vm', import.meta.url));
export const labTools = process.env.LAB_TOOLS ?? '/var/tmp/bilge-lab-tools';

/** Why the lab cannot run on this machine, or undefined if it can. */
export const labObstacle = () => obstacleOf(labProgram);
export const vmObstacle = () => obstacleOf(vmProgram);

async function obstacleOf(program) {
  if (process.platform !== 'linux') return 'it needs Linux';
  try {
    await promisify(execFile)(program, ['check']);
    return undefined;
  } catch (error) {
    return error.stderr?.replace(/^(lab|vm): /, '').trim() || error.message;
  }
}
