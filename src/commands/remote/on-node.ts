// The hidden command that --node starts on the node.
import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { InputError } from '../../core/errors.ts';
import type { LookingFlags } from '../options.ts';
import type { Caller } from './serve.ts';

/** Names the socket on which the first process waits. It is set in a short-lived pod alone. */
export const HOLD_VARIABLE = 'BILGE_HOLD';

const WAIT_MS = 120_000;

export async function onNode(flags: { hold?: boolean }): Promise<void> {
  const socket = process.env[HOLD_VARIABLE];
  if (flags.hold) {
    if (socket === undefined) throw new InputError(`--hold needs ${HOLD_VARIABLE}`);
    return hold(socket);
  }
  if (socket !== undefined) keepHeld(socket);
  const { serve } = await import('./serve.ts');
  await serve({ input: process.stdin, output: process.stdout }, run);
}

async function run(caller: Caller): Promise<number> {
  const { command, flags: given } = caller.order;
  const flags = { ...given, scope: 'node', output: 'json', caller } satisfies LookingFlags;
  switch (command) {
    case 'scan':
      return (await import('../scan.ts')).scan(flags);
    case 'why':
      return (await import('../why/command.ts')).why(flags);
    case 'reclaim':
      return (await import('../reclaim.ts')).reclaim(flags);
    case 'undo':
      return (await import('../history/undo.ts')).undo({ ...flags, id: given.id ?? '' });
    case 'relieve':
      return (await import('../../relieve/command.ts')).relieve(flags);
  }
}

/** A short-lived pod lasts as long as its first process. This is that process: it waits for one run, and ends with it. */
export async function hold(path: string, waitMs = WAIT_MS): Promise<void> {
  const server = createServer().listen(path);
  try {
    const signal = AbortSignal.timeout(waitMs);
    const [run] = (await once(server, 'connection', { signal })) as [Socket];
    await new Promise((resolve) => run.on('error', resolve).on('close', resolve).resume());
  } catch (error) {
    if (!(error instanceof Error && error.name === 'AbortError')) throw error;
  } finally {
    server.close();
  }
}

/** Keeps the pod for as long as this process lives. The first process may still be starting, so it tries until then. */
export function keepHeld(path: string): Socket {
  const socket = connect(path).unref();
  return socket.on('error', () => setTimeout(keepHeld, 200, path).unref());
}
