import { formatDuration } from '../../core/duration.ts';
import { messageOf } from '../../core/errors.ts';
import { within, withLinkedSignal } from '../abort.ts';
import type { Reach } from '../linux/node-entry.ts';

export interface Call {
  /** Default: the manager. */
  path?: string;
  interface: string;
  member: string;
  signature?: string;
  body?: unknown[];
}

export interface Bus {
  /** Resolves to the reply's first value. An error from systemd has its D-Bus name as its `code`. */
  call<Value>(call: Call, signal: AbortSignal, deadlineMs?: number): Promise<Value>;
  close(): void;
}

type Connection = Bus & { isBroken: () => boolean };

const SYSTEM_BUS = '/run/dbus/system_bus_socket';
const PRIVATE_SOCKET = '/run/systemd/private';
const DEADLINE_MS = 25_000;
const GREETING_DEADLINE_MS = 10_000;
const PING: Call = { interface: 'org.freedesktop.DBus.Peer', member: 'Ping' };

/**
 * By the system bus, or else by the private socket, which works without dbus-daemon but is sent every signal.
 * An address in DBUS_SYSTEM_BUS_ADDRESS is the only one tried.
 */
export function connectSystemd(env: NodeJS.ProcessEnv, signal: AbortSignal, reach: Reach): Promise<Bus> {
  return reconnecting((caller) => connectOnce(env, caller, reach), signal);
}

/** dbus-daemon restarts in a package transaction, which is when teardown runs. No call is sent twice. */
export async function reconnecting(
  connect: (signal: AbortSignal) => Promise<Connection>,
  signal: AbortSignal,
): Promise<Bus> {
  let current = await connect(signal);
  let renewal: Promise<void> | undefined;
  let isClosed = false;
  async function renew(caller: AbortSignal): Promise<void> {
    current.close();
    current = await connect(caller).finally(() => (renewal = undefined));
    if (isClosed) current.close();
  }
  return {
    async call(call, caller, deadlineMs) {
      if (current.isBroken() && !isClosed) await (renewal ??= renew(caller));
      return current.call(call, caller, deadlineMs);
    },
    close() {
      isClosed = true;
      current.close();
    },
  };
}

async function connectOnce(env: NodeJS.ProcessEnv, signal: AbortSignal, reach: Reach): Promise<Connection> {
  const failures: string[] = [];
  for (const address of env.DBUS_SYSTEM_BUS_ADDRESS ? [env.DBUS_SYSTEM_BUS_ADDRESS] : [SYSTEM_BUS, PRIVATE_SOCKET]) {
    const bus = await open(address.startsWith('/') ? `unix:path=${await reach(address)}` : address);
    try {
      await greet(bus, signal);
      return bus;
    } catch (error) {
      bus.close();
      signal.throwIfAborted();
      failures.push(`${address.replace('unix:path=', '')}: ${messageOf(error)}`);
    }
  }
  throw new Error(`cannot reach systemd at ${failures.join('; nor at ')}`);
}

/** On its private socket, systemd leaves a message that arrived with the end of the handshake unread until the next. */
async function greet(bus: Bus, signal: AbortSignal): Promise<void> {
  const nudge = setInterval(() => void bus.call(PING, signal).catch(() => undefined), 250);
  await bus.call(PING, signal, GREETING_DEADLINE_MS).finally(() => clearInterval(nudge));
}

async function open(busAddress: string): Promise<Connection> {
  const { DBusError, Message, sessionBus } = await import('@jellybrick/dbus-next');
  const connection = sessionBus({ busAddress, authMethods: ['EXTERNAL'] });
  // The library neither tells of a connection's end, nor closes one whose peer is not reading.
  const inner = (connection as unknown as { _connection: NodeJS.EventEmitter & { stream?: { destroy(): void } } })
    ._connection;
  const broken = new AbortController();
  // The private socket is no bus, and refuses the library's Hello.
  (connection as NodeJS.EventEmitter).on('error', (error: unknown) => {
    if (!(error instanceof DBusError)) broken.abort(error);
  });
  inner.on('end', () => broken.abort(new Error('the connection was closed')));

  return {
    call: <Value>(call: Call, caller: AbortSignal, deadlineMs = DEADLINE_MS): Promise<Value> =>
      withLinkedSignal([caller, broken.signal], async (ended) => {
        ended.throwIfAborted();
        const message = new Message({
          destination: 'org.freedesktop.systemd1',
          ...call,
          path: call.path ?? '/org/freedesktop/systemd1',
        });
        try {
          const reply = await within(connection.call(message), deadlineMs, ended);
          if (!reply) throw new Error(`systemd did not answer ${call.member} within ${formatDuration(deadlineMs)}`);
          return reply.body[0] as Value;
        } catch (error) {
          ended.throwIfAborted();
          throw error instanceof DBusError ? Object.assign(new Error(error.text), { code: error.type }) : error;
        }
      }),
    isBroken: () => broken.signal.aborted,
    close() {
      broken.abort(new Error('the connection was closed'));
      inner.stream?.destroy();
    },
  };
}
