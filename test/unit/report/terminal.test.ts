import { expect, test } from 'vitest';
import { terminalOf } from '../../../src/report/table.ts';

const tty = { isTTY: true, columns: 90 };

test.each([
  [tty, {}, { color: true, width: 90 }],
  [tty, { NO_COLOR: '1' }, { color: false, width: 90 }],
  [tty, { NO_COLOR: '' }, { color: true, width: 90 }],
  [tty, { TERM: 'dumb' }, { color: false, width: 90 }],
  [tty, { FORCE_COLOR: '0' }, { color: false, width: 90 }],
  [{ isTTY: true, columns: 0 }, {}, { color: true }],
  [{}, {}, { color: false }],
  [{}, { FORCE_COLOR: '1' }, { color: true }],
])('%j with %j is %j', (stream, env, terminal) => {
  expect(terminalOf(stream, env)).toEqual(terminal);
});
