// The changes that release-address and its reverse ask of the worker process.
import { spawnSync } from 'node:child_process';
import { constants, openSync, unlinkSync, writeFileSync } from 'node:fs';
import { codeOf } from '../../core/errors.ts';
import { using } from '../../platform/linux/beneath.ts';
import { tryLock } from '../../platform/linux/libc.ts';
import { inNodeNetwork, SYSTEM_PATH } from '../../platform/linux/networks.ts';
import { readLease, type LeaseFile } from './worker.ts';

const DEADLINE_MS = 20_000;

export const leaseWriteOperations = { removeLease, restoreLease, runCniDel };

export type LeaseWriteOperations = typeof leaseWriteOperations;

/** Under host-local's own lock, so that the address cannot change hands between the comparison and the unlink. */
function removeLease(folder: string, expected: LeaseFile): 'removed' | 'changed' | 'locked' {
  return using(openSync(`${folder}/lock`, constants.O_RDONLY | constants.O_NOFOLLOW), (lock) => {
    if (!tryLock(lock)) return 'locked';
    const lease = readLease(folder, expected.address);
    if (lease?.text !== expected.text || lease.changedAt !== expected.changedAt) return 'changed';
    unlinkSync(`${folder}/${expected.address}`);
    return 'removed';
  });
}

/** As host-local takes an address: under its lock, and only if there is no such file. */
function restoreLease(
  folder: string,
  { address, text }: Pick<LeaseFile, 'address' | 'text'>,
): 'restored' | 'taken' | 'locked' {
  return using(openSync(`${folder}/lock`, constants.O_RDONLY | constants.O_NOFOLLOW), (lock) => {
    if (!tryLock(lock)) return 'locked';
    try {
      writeFileSync(`${folder}/${address}`, text, { flag: 'wx', mode: 0o600 });
      return 'restored';
    } catch (error) {
      if (codeOf(error) === 'EEXIST') return 'taken';
      throw error;
    }
  });
}

interface CniCall {
  program: string;
  folder: string;
  sandboxId: string;
  config: object;
}

/** One plugin's DEL for a sandbox whose namespace has gone, as the runtime would have run it: in the node's network. */
function runCniDel({ program, folder, sandboxId, config }: CniCall): void {
  const { error, status, stdout, stderr } = inNodeNetwork(() =>
    spawnSync(program, {
      cwd: '/',
      input: JSON.stringify(config),
      encoding: 'utf8',
      timeout: DEADLINE_MS,
      killSignal: 'SIGKILL',
      // k3s brings its own iptables, for a node that has none.
      env: {
        PATH: `${SYSTEM_PATH}:${folder}:${folder}/aux`,
        CNI_COMMAND: 'DEL',
        CNI_CONTAINERID: sandboxId,
        CNI_IFNAME: 'eth0',
        CNI_PATH: folder,
      },
    }),
  );
  if (status === 0) return;
  const said = error?.message ?? `${stdout} ${stderr}`.replace(/\s+/g, ' ').trim();
  throw new Error(`${program} could not remove its port mappings: ${said}`);
}
