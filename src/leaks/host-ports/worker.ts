import { spawnSync } from 'node:child_process';
import { codeOf } from '../../core/errors.ts';
import { inNodeNetwork, SYSTEM_PATH } from '../../platform/linux/networks.ts';
import { idsInTable } from './netfilter.ts';
import { NFT_TABLE, parseIptables, parseNftables, type Listing, type PortMapping, type RuleTable } from './rules.ts';

const BACKENDS = ['iptables-legacy', 'iptables-nft', 'nftables'] as const;
/** k3s brings its own iptables, for a node that has none. */
const PATH = `${SYSTEM_PATH}:/var/lib/rancher/k3s/data/current/bin/aux`;
const DEADLINE_MS = 20_000;

export interface PortOwners extends RuleTable {
  ids: string[];
}

/** Only the tables that have any. */
function findPortOwners(): PortOwners[] {
  const tables = BACKENDS.flatMap((backend) => (['ip', 'ip6'] as const).map((family) => ({ backend, family })));
  return inNodeNetwork(() => tables.map((table) => ({ ...table, ids: idsInTable(table) }))).filter(
    ({ ids }) => ids.length > 0,
  );
}

function listPortMappings(table: RuleTable): PortMapping[] {
  return openRules(table).mappings;
}

/** A table's rules, and the node's own program for it. */
export function openRules(table: RuleTable): Listing & { call: (words: string[]) => string } {
  if (table.backend === 'nftables') {
    const call = (words: string[]): string => run('nft', words);
    return { ...parseNftables(call(['--handle', '--numeric', 'list', 'table', table.family, NFT_TABLE]), table), call };
  }
  const program = iptablesFor(table);
  const call = (words: string[]): string => run(program, ['--wait', '--table', 'nat', ...words]);
  return { ...parseIptables(call(['--list-rules']), table), call };
}

/** The plain name may stand for either kind, and the wrong one would load its own modules and list nothing. */
function iptablesFor({ backend, family }: RuleTable): string {
  const plain = `${family}tables`;
  const program = [backend.replace('iptables', plain), plain].find((name) => {
    const { status, stdout } = spawnSync(name, ['--version'], { cwd: '/', encoding: 'utf8', env: { PATH } });
    return status === 0 && stdout.includes('nf_tables') === (backend === 'iptables-nft');
  });
  if (program === undefined) throw missing(backend.replace('iptables', plain));
  return program;
}

function missing(program: string): Error {
  return Object.assign(new Error(`the node has no ${program} to list them with`), { code: 'NO_PROGRAM' });
}

function run(program: string, words: string[]): string {
  const limits = { timeout: DEADLINE_MS, killSignal: 'SIGKILL', maxBuffer: 2 ** 28 } as const;
  const { error, status, stdout, stderr } = inNodeNetwork(() =>
    spawnSync(program, words, { cwd: '/', encoding: 'latin1', env: { PATH }, ...limits }),
  );
  if (status === 0) return stdout;
  if (codeOf(error) === 'ENOENT') throw missing(program);
  throw new Error(`${program} failed: ${error?.message ?? stderr.replace(/\s+/g, ' ').trim()}`);
}

export const hostPortOperations = { findPortOwners, listPortMappings };

export type HostPortOperations = typeof hostPortOperations;
