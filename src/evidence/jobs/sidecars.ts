import type { Container, Pod } from '../pods/pod.ts';

/** Containers that live on in a pod whose work has ended, and so keep its Job from finishing. */
export interface Sidecars {
  names: string[];
  /** The container that did the work, and when it ended. */
  main: string;
  endedAt: number;
  ranForMs: number;
  /** Each is named for a role that never ends. Otherwise only their order says so, and one may be a later stage. */
  areNamedSo: boolean;
}

const HELPER = /proxy|sidecar|agent|exporter|tunnel|daemon/;

function isHelper({ name, image }: Container): boolean {
  return HELPER.test(name) || HELPER.test(image.replace(/^.*\//, ''));
}

/** The API does not say which container is the main one. By custom it is the first, unless a mesh has put its own there. */
export function sidecarsOf(pod: Pod): Sidecars | undefined {
  const containers = pod.containers.filter(({ init }) => !init);
  const main = containers.find((container) => !isHelper(container)) ?? containers[0];
  const running = containers.filter((container) => container.running);
  if (!main || main.running || running.length === 0 || containers.some(({ waiting }) => waiting)) return undefined;
  const {
    startedAt,
    endings: [ending],
  } = main;
  if (startedAt === undefined || ending?.ranForMs === undefined) return undefined;
  return {
    names: running.map(({ name }) => name),
    main: main.name,
    endedAt: startedAt + ending.ranForMs,
    ranForMs: ending.ranForMs,
    areNamedSo: running.every(isHelper),
  };
}
