import { expect, test } from 'vitest';
import { hidesAddress } from '../../../../src/platform/linux/networks.ts';
import { scratchTree } from '../../scratch-folder.ts';

test.each([
  ['a pod', ['lo', 'eth0'], ['127.0.0.1', '10.0.0.2'], 'process', false],
  ['a service with PrivateNetwork', ['lo', 'tunl0', 'ip6_vti0'], ['127.0.0.1'], 'process', false],
  ['a sandbox that waits for an address', ['lo', 'eth0'], [], 'nothing', false],
  ['gVisor', ['lo', 'eth0'], [], 'process', true],
  ['a stack that runs outside it', ['lo', 'eth0'], [], 'socket', true],
  ['a virtual machine', ['lo', 'eth0', 'tap0'], ['127.0.0.1', '169.254.75.10'], 'nothing', true],
])('the namespace of %s, with %j, %j and a %s, hides an address: %s', (_, devices, addresses, user, hides) => {
  const net = scratchTree({
    dev: `Inter-|   Receive\n face |bytes\n${devices.map((name) => `${name.padStart(6)}: 0 0\n`).join('')}`,
    packet: `sk RefCnt Type\n${user === 'socket' ? '0000 3 3\n' : ''}`,
    fib_trie: addresses.map((address) => `  |-- ${address}\n     /32 host LOCAL\n`).join(''),
    if_inet6: `${'1'.padStart(32, '0')} 01 80 10 80 lo\n${'fe80'.padEnd(32, '1')} 02 40 20 80 eth0\n`,
  });
  expect(hidesAddress(net, user === 'process')).toBe(hides);
});
