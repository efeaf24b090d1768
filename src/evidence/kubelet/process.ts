import { codeOf } from '../../core/errors.ts';
import { isDying } from '../../core/node/process-state.ts';
import type { Reader } from '../../platform/host.ts';
import type { RunningProgram } from '../../platform/linux/processes.ts';
import { DISTRIBUTIONS } from './distributions.ts';

const PROGRAMS = [...new Set(DISTRIBUTIONS.flatMap(({ programs }) => programs))];

/** The running kubelet, from /proc alone. */
export async function findKubelet(read: Reader): Promise<RunningProgram | undefined> {
  return (await findKubelets(read))[0];
}

/** The usual names are the quick way, and nearly always enough. */
export async function findKubelets(read: Reader): Promise<RunningProgram[]> {
  const named = await living(read, (await read('findPrograms', PROGRAMS)).filter(runsKubelet));
  return named.length > 0 ? named : living(read, await read('findRenamedKubelets'));
}

/** The kubelet that this reading has found already, without another look at every process, unless it has ended. */
export async function findKubeletsAgain(read: Reader, pid?: number): Promise<RunningProgram[]> {
  const same = pid === undefined ? [] : (await read('findPrograms', PROGRAMS, [pid])).filter(runsKubelet);
  const alive = await living(read, same);
  return alive.length > 0 ? alive : findKubelets(read);
}

async function living(read: Reader, programs: RunningProgram[]): Promise<RunningProgram[]> {
  const alive = [];
  for (const program of programs) {
    if (!isDying(await readProcess(read, program.pid, 'stat'), await readProcess(read, program.pid, 'status')))
      alive.push(program);
  }
  return alive;
}

/** `k3s kubectl` and the like are the same program, and run no kubelet. */
function runsKubelet({ name, argv }: RunningProgram): boolean {
  return !name.startsWith('k3s') || /^k3s-(server|agent)$/.test(name) || /k3s[ -](server|agent)\b/.test(argv.join(' '));
}

/** Undefined once the process has gone. */
export async function readProcess(read: Reader, pid: number, entry: string): Promise<string | undefined> {
  try {
    return await read('readText', `/proc/${pid}/${entry}`);
  } catch (error) {
    if (codeOf(error) === 'ESRCH') return undefined;
    throw error;
  }
}
