import { posix } from 'node:path';
import { kubeletsContainerd } from '../../evidence/containerd/connect.ts';
import { PROBE_KINDS, readPodSpecs, type PodSpec } from '../../evidence/node/pod-specs.ts';
import type { Given } from '../../evidence/snapshot.ts';
import { Unavailable, type ReadContext } from '../../evidence/source.ts';
import { readRuntimeConfig } from '../../platform/cri/read-images.ts';
import type { ExecProbe, RuntimeLog, RuntimeLogs } from './judge.ts';
import type { LogLine, RuntimeLogOperations } from './worker.ts';

const HOUR_MS = 3_600_000;
/** Of a probe's last ten runs, and those of a minute more for a slow node. */
const LEAST_FAILURES = 5;

export async function readRuntimeLogs(
  context: ReadContext,
  { kubelet, runtime, 'node-pods': nodePods }: Given<'kubelet' | 'runtime', 'node-pods'>,
): Promise<RuntimeLogs> {
  const { channel } = await kubeletsContainerd(context, kubelet, 'logs');
  const { stateDir } = (await readRuntimeConfig(channel, context.signal)) as { stateDir?: string };
  if (!stateDir?.startsWith('/')) throw new Unavailable('containerd does not tell where its state is');
  const folder = posix.dirname(stateDir);
  const { logs: files, ...space } = await context.host.reader<RuntimeLogOperations>(context)(
    'surveyRuntimeLogs',
    folder,
  );
  const isRepeated = files.some(({ tail }) => tail.length >= LEAST_FAILURES);
  const specs = isRepeated && nodePods ? await readPodSpecs(context, nodePods.node) : undefined;

  const logs = files.flatMap(({ tail, ...file }): RuntimeLog[] => {
    const container = runtime.containers.find(({ id }) => id === file.id);
    const sandbox = runtime.sandboxes.find(({ id }) => id === container?.sandboxId);
    if (!container || !sandbox) return [];
    const { namespace, name, podUid } = sandbox;
    return [
      {
        ...file,
        pod: { namespace, name, podUid },
        container: container.name,
        createdAt: container.createdAt,
        message: reasonIn(tail.at(-1)?.message ?? ''),
        bytesPerHour: rateOf(tail),
        probes: probesOf(specs?.get(podUid), container.name, tail, context.now()),
      },
    ];
  });
  return { folder, ...space, logs };
}

/** A probe's arguments can hold a password, and the runtime quotes them all where they were written as one string. */
function reasonIn(message: string): string {
  const clauses = message.replace(/"(?:[^"\\]|\\.)*"|`[^`]*`/g, '…').split(': ');
  return (clauses.at(-1) ?? '').slice(0, 200);
}

function rateOf([first, ...rest]: LogLine[]): number {
  const spanMs = (rest.at(-1)?.at ?? 0) - (first?.at ?? 0);
  const bytes = rest.reduce((sum, { text }) => sum + text.length + 1, 0);
  return spanMs > 0 ? Math.round((bytes * HOUR_MS) / spanMs) : 0;
}

function probesOf(spec: PodSpec | undefined, name: string, tail: LogLine[], now: number): ExecProbe[] {
  const container = spec?.containers.find((each) => each.name === name);
  return PROBE_KINDS.flatMap((kind) => {
    const { exec, periodSeconds = 10 } = container?.[kind] ?? {};
    const program = exec?.command?.[0];
    if (program === undefined) return [];
    // runc quotes as Go does, and crun with backticks.
    const failures = tail.filter(({ message }) =>
      [JSON.stringify(program), `\`${program}\``].some((quoted) => message.includes(quoted)),
    );
    const recent = failures.filter(({ at }) => now - at <= (10 * periodSeconds + 60) * 1000);
    return {
      kind,
      // What was meant for a shell may start with a variable's value, or be a URL with a password.
      command: program.replace(/(?:\s|(?<=[=:])).*/s, ''),
      periodSeconds,
      hasSpace: /\s/.test(program),
      hasFailed: failures.length >= LEAST_FAILURES,
      isFailing: recent.length >= LEAST_FAILURES,
    };
  });
}
