import { fileURLToPath } from 'node:url';
import { connectRuntime, type Runtime } from './cri/runtime.ts';
import { nodeProc, runsInPod } from './linux/node-entry.ts';
import type { readOperations } from './linux/read-operations.ts';
import { Workers, type Caller, type CallOptions } from './linux/workers.ts';
import { connectSystemd, type Bus } from './systemd/bus.ts';

/** What the operator said about this machine. It wins over whatever is found. */
export interface HostOptions {
  nodeName?: string;
  kubeletRoot?: string;
  runtimeEndpoint?: string;
}

export type Reader = Caller<typeof readOperations>;

/** This machine, for the length of one run. */
export class Host {
  readonly options: HostOptions;
  readonly workers = new Workers(fileURLToPath(new URL('worker.js', import.meta.url)));
  /** When each mount was first seen without a live pod, by the monotonic clock. */
  readonly sightings = new Map<string, number>();
  readonly #runtimes = new Map<string, Promise<Runtime>>();
  #systemd?: Promise<Bus>;

  /** The kernel would follow an absolute link, such as /var/run, back into the container. */
  readonly #reach = async (socket: string): Promise<string> => {
    if (!runsInPod()) return socket;
    const real = await this.reader({ signal: new AbortController().signal })('resolveLinks', socket);
    return `${nodeProc()}/root${real ?? socket}`;
  };

  constructor(options: HostOptions) {
    this.options = options;
  }

  reader(options: CallOptions): Reader {
    return this.workers.caller(options);
  }

  runtime(endpoint: string): Promise<Runtime> {
    const runtime = this.#runtimes.get(endpoint) ?? connectRuntime(endpoint, undefined, this.#reach);
    this.#runtimes.set(endpoint, runtime);
    return runtime;
  }

  /** A systemd that could not be reached is not waited for again. */
  systemd(signal: AbortSignal): Promise<Bus> {
    return (this.#systemd ??= connectSystemd(process.env, signal, this.#reach));
  }

  /** For a caller that reads again and again: drops what the last reading no longer needs. */
  betweenReadings(): void {
    // Filled in by the next commit.
  }

  async close(): Promise<void> {
    this.workers.close();
    for (const client of await Promise.allSettled([...this.#runtimes.values(), this.#systemd])) {
      if (client.status === 'fulfilled') client.value?.close();
    }
  }
}
