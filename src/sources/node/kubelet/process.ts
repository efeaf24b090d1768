import { codeOf } from '../../../model/errors.ts';
import type { Reader } from '../../../platform/host.ts';
import type { RunningProgram } from '../../../platform/linux/processes.ts';
import { DISTRIBUTIONS } from './distributions.ts';

const PROGRAMS = [...new Set(DISTRIBUTIONS.flatMap(({ programs }) => programs))];
const PF_EXITING = 0x4;
const SIGKILL_BIT = 0x100;

/** The running kubelet, from /proc alone. */
export async function findKubelet(read: Reader): Promise<RunningProgram | undefined> {
  return (await findKubelets(read))[0];
}

export async function findKubelets(read: Reader): Promise<RunningProgram[]> {
  const kubelets = [];
  for (const program of await read('findPrograms', PROGRAMS)) {
    if (runsKubelet(program) && !(await isExiting(read, program.pid))) kubelets.push(program);
  }
  return kubelets;
}

/** `k3s kubectl` and the like are the same program, and run no kubelet. */
function runsKubelet({ name, argv }: RunningProgram): boolean {
  return !name.startsWith('k3s') || /^k3s-(server|agent)$/.test(name) || /k3s[ -](server|agent)\b/.test(argv.join(' '));
}

/** A killed process can wait on a hung mount for good, but it never runs its own code again. */
async function isExiting(read: Reader, pid: number): Promise<boolean> {
  const stat = await readProcess(read, pid, 'stat');
  const status = await readProcess(read, pid, 'status');
  if (stat === undefined || status === undefined) return true;
  const [state, , , , , , flags] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const pending = [...status.matchAll(/^(?:Sig|Shd)Pnd:\s+\w*(\w{4})$/gm)].map(([, mask = '']) => parseInt(mask, 16));
  return state === 'Z' || Boolean(Number(flags) & PF_EXITING) || pending.some((mask) => mask & SIGKILL_BIT);
}

/** Undefined once the process has gone. */
export async function readProcess(read: Reader, pid: number, entry: string): Promise<string | undefined> {
  try {
    return await read('readText', `/proc/${String(pid)}/${entry}`);
  } catch (error) {
    if (codeOf(error) === 'ESRCH') return undefined;
    throw error;
  }
}
