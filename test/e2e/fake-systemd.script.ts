// Stands in for systemd on a real bus, for the faults that the real one cannot be made to show.
// It serves the recording of systemd 236. Arguments: the bus's address, then what each Reload does in turn, or `silent`.
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { Message, sessionBus, Variant } from '@jellybrick/dbus-next';

const [busAddress, ...reloads] = process.argv.slice(2);
const recorded = (when) =>
  JSON.parse(readFileSync(`test/recordings/systemd-236/${when}-reload/ListUnits.json`, 'utf8')).data[0];
let units = recorded('before');

const bus = sessionBus({ busAddress });
bus.addMethodHandler((call) => {
  const reply = (signature = '', ...body) => bus.send(Message.newMethodReturn(call, signature, body));
  const refuse = (name, text) => bus.send(Message.newError(call, `org.freedesktop.${name}`, text));
  if (reloads[0] === 'silent') return true;
  if (call.member === 'Ping') reply();
  else if (call.member === 'Get') {
    const values = { Version: ['s', '236'], NNames: ['u', units.length], NeedDaemonReload: ['b', false] };
    if (call.body[1] in values) reply('v', new Variant(...values[call.body[1]]));
    else refuse('DBus.Error.UnknownProperty', 'Unknown property');
  } else if (call.member === 'ListUnitsFiltered') {
    reply(
      'a(ssssssouso)',
      units.filter((unit) => call.body[0].length === 0 || call.body[0].includes(unit[3])),
    );
  } else if (call.member === 'ListUnitFiles') reply('a(ss)', []);
  else if (call.member === 'Reload') {
    const outcome = reloads.shift();
    appendFileSync('/run/fake-reloads', `${outcome}\n`);
    if (outcome === 'clears') units = recorded('after');
    if (outcome === 'ENOBUFS') refuse('DBus.Error.LimitsExceeded', 'No buffer space available');
    else reply();
  } else refuse('DBus.Error.UnknownMethod', `Unknown method ${call.member}`);
  return true;
});
await bus.requestName('org.freedesktop.systemd1', 0);
writeFileSync('/run/fake-reloads', '');
writeFileSync('/run/fake-pid', String(process.pid));
