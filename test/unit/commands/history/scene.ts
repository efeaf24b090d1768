// A journal folder and a cluster in memory, with history and undo run against them.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll } from 'vitest';
import { build } from '../../../../scripts/build.mjs';
import { readHistory } from '../../../../src/commands/history/report.ts';
import { takeBack } from '../../../../src/commands/history/undo.ts';
import { DEFAULT_SETTINGS } from '../../../../src/core/settings.ts';
import { ago, NOW, object, type Body } from '../../../builders/cluster.ts';
import { CollectedCluster } from '../../../builders/collected-cluster.ts';
import { nodeReport } from '../../../builders/fleet.ts';
import { scratchFolder } from '../../scratch-folder.ts';

export const ID = 'aaaaaaaaaaaa';
export const HERE = { context: 'prod', server: 'https://127.0.0.1', uid: 'uid-kube-system' };

let built: string;
beforeAll(async () => {
  built = mkdtempSync(join(tmpdir(), 'bilge-history-'));
  await build(built, {});
  return () => rmSync(built, { recursive: true });
}, 120_000);

export const step = (action: string, target: string, more = {}) => ({
  ...{ finding: '0123456789', rule: 'cronjob-pileup', namespace: 'default', action, risk: 'safe', target },
  ...more,
});

/** The lines of one step that was done. With `stamp` null, as the first release wrote them. */
export function linesOf(taken: object, stamp: object | null = {}, record?: unknown, time = ago(30)): object[] {
  const [head, intent] = [
    { version: 1, time, run: 'r' },
    { identity: JSON.stringify([taken, stamp]), ...taken },
  ];
  const stamped = stamp ? { id: ID, at: time, by: 'alice', cluster: HERE, ...stamp } : undefined;
  return [
    { ...head, event: 'before', intent, stamp: stamped, record },
    { ...head, event: 'after', outcome: { ...intent, outcome: 'done' } },
  ];
}

export const textOf = (lines: object[]): string => lines.map((line) => `${JSON.stringify(line)}\n`).join('');

export class Scene {
  readonly folder = scratchFolder();
  readonly places = { candidates: [this.folder], script: join(built, 'file-worker.cjs') };
  readonly cluster: CollectedCluster;
  #files = 0;

  constructor(...objects: (Body | Body[])[]) {
    this.cluster = new CollectedCluster(object('Namespace', 'default'), object('Namespace', 'kube-system'), ...objects);
  }

  journal(content: object[] | string): string {
    const path = join(this.folder, `journal-${String(this.#files++).padStart(4, '0')}.jsonl`);
    writeFileSync(path, typeof content === 'string' ? content : textOf(content), { mode: 0o600 });
    return path;
  }

  /** Without a node, the controller's. */
  publish(node: string | undefined, actions: object[], more = {}): void {
    const dated = actions.map((action) => ({ outcome: 'done', at: ago(30), ...action }));
    const body = nodeReport(node ?? 'cluster', { actions: dated, ...more });
    this.cluster.objects.push(node === undefined ? { ...body, kind: 'ClusterReport' } : body);
  }

  get #environment() {
    const { signal } = new AbortController();
    const session = { host: undefined, now: () => NOW, stop: signal, signal, progress() {}, notes: () => [] };
    return { ...session, api: () => this.cluster, places: this.places };
  }

  history(flags = {}) {
    return readHistory(flags, DEFAULT_SETTINGS, this.#environment);
  }

  /** Only plans. */
  async undo(id = ID, flags = {}, settings = {}) {
    return (await takeBack({ id, ...flags }, { ...DEFAULT_SETTINGS, ...settings }, this.#environment)).actions[0];
  }
}
