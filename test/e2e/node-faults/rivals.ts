import { expect, it } from 'vitest';
import { ANY_AGE, MiB, outcomesOf } from '../node-state.ts';
import { available, BEFORE_STEP, failedUnits, failUnits, RELIEVE, reportOf } from './runs.ts';
import { RESET_UNITS, tripped, unusedImages, withReport } from './runs.ts';

const IS_LOCKED = '! flock --nonblock /run/bilge/lock true';

export function rivalTests(lab) {
  let holder;
  const background = (unit, command) =>
    lab.sh(`systemd-run --quiet --collect --unit ${unit} -p DefaultDependencies=no -E PATH -E KUBECONFIG ${command}`);

  it('a run from a pod keeps the others off the node, and they say who it is', async () => {
    await failUnits(lab, 2);
    // As in a pod, it has a /run of its own. It takes one step, and waits a long time for the next.
    await lab.sh(`echo 'actionsPerSecond: 0.001' >/tmp/slow.yaml`);
    await background(
      'holder',
      `-E BILGE_IN_POD=true unshare --mount sh -c 'mount -t tmpfs tmpfs /run; exec bilge ${RESET_UNITS.join(' ')} --config /tmp/slow.yaml'`,
    );
    await lab.until(async () => (await failedUnits(lab)) === 1);
    await lab.sh(IS_LOCKED);
    holder = `bilge reclaim (PID ${(await lab.sh('systemctl show -P MainPID holder')).trim()})`;

    const rehearsal = await reportOf(lab, ...RESET_UNITS.filter((flag) => flag !== '--yes'));
    expect([outcomesOf(rehearsal.report), rehearsal.stderr]).toEqual([['reset-failed planned'], '']);

    const rule = 'failed-systemd-units';
    await background(
      'agent',
      `sh -c 'exec bilge agent --listen 127.0.0.1:19757 --interval 1s --rule ${rule} --reclaim ${rule} ${ANY_AGE.join(' ')} >/tmp/agent.log 2>&1'`,
    );
    await lab.until(`grep -F 'this round is skipped: ${holder} is still acting' /tmp/agent.log`);
    await lab.sh('systemctl stop agent');

    const impatient = lab.run([
      'sh',
      '-c',
      `echo $$ >/tmp/pid; exec bilge ${RESET_UNITS.join(' ')} -o json 2>/tmp/impatient`,
    ]);
    await lab.until(`grep -F 'waiting for ${holder}' /tmp/impatient`);
    await lab.sh('kill -INT $(cat /tmp/pid)');
    const { status, report } = withReport(await impatient);
    expect([status, report.actions, report.notes.join()]).toEqual([2, [], expect.stringContaining(holder)]);
    expect(await failedUnits(lab)).toBe(1);
  });

  it('of two relieves that chose from the same reading, one acts, once kill -9 has freed the lock', async () => {
    const before = await unusedImages(lab);
    const target = `nodefs.available>${(await available(lab, 'avail')) + 10 * MiB}`;
    const runs = ['a', 'b'].map((name) =>
      lab.run(['sh', '-c', `exec bilge "$@" -o json 2>/tmp/waiter-${name}`, 'sh', ...RELIEVE, target]),
    );
    await lab.until(`for name in a b; do grep -F 'waiting for ${holder}' /tmp/waiter-$name; done`);
    await lab.sh('systemctl kill --kill-whom main -s KILL holder');
    const results = (await Promise.all(runs)).map(withReport);
    expect(results.map(({ status, report }) => [status, ...outcomesOf(report)]).sort()).toEqual([
      [0],
      [0, 'remove-image done'],
    ]);
    for (const { report } of results) expect(report.notes.join()).toContain('It waited for bilge re');
    expect(await unusedImages(lab)).toHaveLength(before.length - 1);
  });

  it('a stopped run loses the node, and changes nothing when it wakes', async () => {
    await failUnits(lab, 2);
    const stopped = tripped(lab, { ...BEFORE_STEP, run: 'echo $PPID >/tmp/stopped; kill -STOP $PPID' }, ...RESET_UNITS);
    await lab.until('grep -q "^State:.T" /proc/$(cat /tmp/stopped)/status');
    // Its last sign of life is set back, in place of a wait.
    await lab.sh(`touch -d @1 /run/bilge/lock; ${IS_LOCKED}`);
    const { report } = await reportOf(lab, ...RESET_UNITS, '--max-actions', '1');
    expect([outcomesOf(report), report.notes.join()]).toEqual([
      ['reset-failed done'],
      expect.stringContaining('took the node over from bilge reclaim'),
    ]);

    await lab.sh('kill -CONT $(cat /tmp/stopped)');
    const woken = withReport(await stopped);
    const skipped = { outcome: 'skipped', reason: expect.stringContaining('another run took over') };
    expect([woken.status, woken.report.actions]).toMatchObject([2, [skipped, skipped]]);
    expect(await failedUnits(lab)).toBe(1);
  });
}
