// `bilge why disk` and `inodes` on a node with bytes in every hiding place. It leaves a hung mount, so it comes last.
import { beforeAll, describe, expect, test } from 'vitest';
import type { Account, Holding } from '../../src/core/account.ts';
import type { Report } from '../../src/core/report.ts';
import { MiB } from '../builders/node.ts';
import type { Lab } from '../lab/harness.ts';

export const accountAt = ({ accounts }: Report, name: string): Account => accounts!.find((one) => one.name === name)!;

/** A holder by its name, then a part by its name or words, at any depth. */
export function holding({ holders }: Account, name: string, ...parts: string[]): Holding | undefined {
  const within = (all: Holding[] = []): Holding[] => all.flatMap((one) => [one, ...within(one.parts)]);
  return parts.reduce<Holding | undefined>(
    (found, part) => within(found?.parts).find(({ subject, what }) => subject.name === part || what.startsWith(part)),
    holders.find(({ subject }) => subject.name === name),
  );
}

export const mebibytes = (account: Account, name: string, ...parts: string[]): number =>
  Math.round((holding(account, name, ...parts)?.amount ?? 0) / MiB);

export function expectBalanced({ used, unaccounted, partial }: Account): void {
  expect(partial).toBeUndefined();
  expect(Math.abs(unaccounted)).toBeLessThan(0.02 * used);
}

export function diskAccountTests(lab: Lab): void {
  describe('why disk', () => {
    let report: Report;
    let disk: Account;

    beforeAll(async () => {
      await lab.fault('hiding-places', 'hung-elsewhere');
      ({ report } = await lab.report('why', 'disk'));
      disk = accountAt(report, '/var');
    });

    test('balances, beside a hung mount', () => {
      expectBalanced(disk);
      expect(disk.signals).toContain('nodefs.available');
      expect(report.sources.find(({ name }) => name === 'disk-ledgers')).toMatchObject({
        status: 'ok',
        detail: 'could not reach the filesystem at /var/mnt/hung/inner',
      });
    });

    test.each([
      [12, 'hoarder', 'writable layer of main', '/tmp/render'],
      [11, 'hoarder', 'emptyDir scratch', '/scratch/big'],
      [10, 'hoarder', 'hostPath /var/hoard'],
      [9, 'hoarder', 'volume local-one', '/data/big'],
      [8, 'hoarder', 'deleted files', '/gone'],
      [2, 'hoarder', 'logs'],
      [7, 'finished', 'writable layer of job', '/work/left'],
      [6, 'finished', 'hostPath /var/results'],
      [26, 'unused', 'localhost/unused:1'],
      [14, 'containerd', 'snapshots and content that no image'],
      [15, 'systemd-journald.service'],
      [16, '/var/crash', '/var/crash/core.api.1'],
      [17, '/var/mnt/backup', '/var/mnt/backup/missed'],
      [21, '/var/mnt/hung', '/var/mnt/hung/missed'],
      [18, '/var/lib/archive'],
      [19, '/var/log/app'],
      [20, 'mapper.service', '/var/mapped'],
    ] as [number, string, ...string[]][])('finds %i MiB with %s', (size, name, ...parts) => {
      expect(mebibytes(disk, name, ...parts)).toBe(size);
    });

    test('tells an image in use by its files', () => {
      expect(holding(disk, 'in use', 'localhost/busybox:1', '/bin/busybox')!.amount).toBeGreaterThan(MiB / 2);
    });

    test('counts no link, hole or bind, and does not blame a log shipper for the node', () => {
      expect(mebibytes(disk, 'hoarder')).toBe(12 + 11 + 10 + 9 + 8 + 2);
      expect(holding(disk, '/var/mnt/again')).toBeUndefined();
      expect(holding(disk, 'shipper')!.amount).toBeLessThan(MiB);
      expect(holding(disk, '/var/mnt/backup')!.what).toBe('hidden beneath the mount');
    });

    test("has an account for each tmpfs of the node's, and for none of a pod's", () => {
      expect(mebibytes(accountAt(report, '/run'), '/run/spill')).toBe(5);
      expect(mebibytes(accountAt(report, '/var/mnt/backup'), '/var/mnt/backup/seen')).toBe(3);
      expect(report.accounts!.filter(({ name }) => /pods|containerd|^\/sys|again/.test(name))).toEqual([]);
    });

    test('counts inodes too', async () => {
      const inodes = accountAt((await lab.report('why', 'inodes')).report, '/var');
      expectBalanced(inodes);
      expect(holding(inodes, 'hoarder', 'emptyDir scratch', '/scratch/many')!.amount).toBe(701);
    });
  });
}
