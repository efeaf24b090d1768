import { spawn } from 'node:child_process';

export interface Result {
  /** The exit status, or null when a signal ended the program. */
  status: number | null;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  input?: string;
}

/** Runs a program on this machine to its end. Rejects only if it cannot be started. */
export function run([program, ...args]: string[], { input, ...options }: RunOptions = {}): Promise<Result> {
  return new Promise((resolve, reject) => {
    const child = spawn(program!, args, options);
    const output = { stdout: '', stderr: '' };
    child.stdout.setEncoding('utf8').on('data', (text: string) => (output.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text: string) => (output.stderr += text));
    child.on('error', reject).on('close', (status) => resolve({ status, ...output }));
    child.stdin.on('error', () => {}); // a program need not read its input
    child.stdin.end(input);
  });
}

export function failure(what: string, { status, stdout, stderr }: Result): Error {
  return new Error(`${what}\nexited with status ${status}\n${stdout}${stderr}`);
}

/** The output of a program that succeeded; otherwise throws, with all that it printed. */
export function stdoutOf(what: string, result: Result): string {
  if (result.status !== 0) throw failure(what, result);
  return result.stdout;
}
