// portmap's rules, as iptables and nft print them.

/** Where rules are. A node can have some in each, as after a change of its iptables. */
export interface RuleTable {
  backend: 'iptables-legacy' | 'iptables-nft' | 'nftables';
  family: 'ip' | 'ip6';
}

export interface PortMapping extends RuleTable {
  sandboxId: string;
  protocol: string;
  hostPort: number;
  /** Unset for all of the node's. */
  hostAddress?: string;
  /** Where it leads. */
  address: string;
  port: number;
}

export interface Listing {
  /** In the order in which they are tried. */
  mappings: PortMapping[];
  /** By sandbox, the arguments of each call that together remove its rules. */
  removals: Map<string, string[][]>;
}

export const ENTRY_CHAIN = 'CNI-HOSTPORT-DNAT';
export const NFT_TABLE = 'cni_hostport';

const DESTINATION = /(?:--to-destination|dnat (?:ip6? )?to) \[?([\da-f.:]+?)\]?:(\d+)(?: |$)/;

/** Of `iptables -t nat -S`. Each sandbox has a chain of its own, and a rule for each protocol that jumps to it. */
export function parseIptables(text: string, table: RuleTable): Listing {
  const chains = new Map<string, { sandboxId: string; entries: string[][]; rules: string[] }>();
  for (const [line] of text.matchAll(new RegExp(`^-A ${ENTRY_CHAIN} .*`, 'gm'))) {
    const [, sandboxId, chain] = /id: \\"([\da-f]{64})\\"".* -j (CNI-DN-[\da-f]+) ?$/.exec(line) ?? [];
    if (sandboxId === undefined || chain === undefined) continue;
    const own = chains.get(chain) ?? { sandboxId, entries: [], rules: [] };
    chains.set(chain, own);
    own.entries.push(['-D', ...wordsOf(line).slice(1)]);
  }
  for (const [line, chain = ''] of text.matchAll(/^-A (CNI-DN-[\da-f]+) .*/gm)) chains.get(chain)?.rules.push(line);

  const listing: Listing = { mappings: [], removals: new Map() };
  for (const [chain, { sandboxId, entries, rules }] of chains) {
    for (const rule of rules) {
      const [, protocol, hostPort] = / -p (\w+) .*--dport (\d+)/.exec(rule) ?? [];
      listing.mappings.push(
        ...mappingOf(table, sandboxId, rule, protocol, hostPort, / -d ([\da-f.:]+)/.exec(rule)?.[1]),
      );
    }
    const calls = [...entries, ['-F', chain], ['-X', chain]];
    listing.removals.set(sandboxId, [...(listing.removals.get(sandboxId) ?? []), ...calls]);
  }
  return listing;
}

/** Of `nft --handle list table`. Each rule has its sandbox's ID as its comment. */
export function parseNftables(text: string, table: RuleTable): Listing {
  const listing: Listing = { mappings: [], removals: new Map() };
  const chains = [...text.matchAll(/^\s*chain (\w+) \{(.*?)^\s*\}/gms)];
  // Some versions keep the rules for one address in a chain that is tried first.
  chains.sort((a, b) => Number(b[1] === 'hostip_hostports') - Number(a[1] === 'hostip_hostports'));
  for (const [, chain = '', body = ''] of chains) {
    for (const [rule, sandboxId = '', handle = ''] of body.matchAll(/^.* comment "([\da-f]{64})" # handle (\d+)$/gm)) {
      const [, protocol, hostPort] = /(\w+) dport (\d+)/.exec(rule) ?? [];
      listing.mappings.push(
        ...mappingOf(table, sandboxId, rule, protocol, hostPort, /daddr ([\da-f.:]+)/.exec(rule)?.[1]),
      );
      // One call is one transaction.
      const [call = []] = listing.removals.get(sandboxId) ?? [];
      listing.removals.set(sandboxId, [
        [...call, `delete rule ${table.family} ${NFT_TABLE} ${chain} handle ${handle};`],
      ]);
    }
  }
  return listing;
}

function mappingOf(
  { backend, family }: RuleTable,
  sandboxId: string,
  rule: string,
  protocol?: string,
  hostPort?: string,
  hostAddress?: string,
): PortMapping[] {
  const [, address, port] = DESTINATION.exec(rule) ?? [];
  if (address === undefined || protocol === undefined) return [];
  return [
    { backend, family, sandboxId, protocol, hostPort: Number(hostPort), hostAddress, address, port: Number(port) },
  ];
}

function wordsOf(line: string): string[] {
  return [...line.matchAll(/"((?:[^"\\]|\\.)*)"|\S+/g)].map(
    ([word, quoted]) => quoted?.replace(/\\(.)/g, '$1') ?? word,
  );
}
