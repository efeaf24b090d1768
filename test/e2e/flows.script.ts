// Prints the flows to a UDP port, as netlink lists them and as /proc does, where the kernel has that file.
import { existsSync } from 'node:fs';
import { flowsByNetlink, flowsByProc } from '../../src/platform/linux/conntrack.ts';

const port = Number(process.argv[2]);
const chosen = (flows) =>
  [...flows]
    .filter(({ protocol, destination }) => protocol === 17 && destination.port === port)
    .sort((a, b) => a.source.port - b.source.port);
const byNetlink = chosen(flowsByNetlink());
console.log(JSON.stringify([byNetlink, existsSync('/proc/net/nf_conntrack') ? chosen(flowsByProc()) : byNetlink]));
