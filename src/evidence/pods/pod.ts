import type { Held } from '../../core/held.ts';
import type { Meta } from '../../core/object.ts';

export interface Explanation {
  reason: string;
  message?: string;
}

export interface Ending extends Explanation {
  /** Unset when the process never began. */
  ranForMs?: number;
  /** Its exit code is that of SIGKILL. */
  isKilled?: true;
}

export interface Container {
  name: string;
  image: string;
  init: boolean;
  memoryLimit?: number;
  /** The memory volumes that it can write to. */
  writesTo: string[];
  restarts: number;
  running: boolean;
  /** Of its present or latest run. */
  startedAt?: number;
  hasPostStart?: true;
  waiting?: Explanation;
  /** The latest first. The API remembers two at most. */
  endings: Ending[];
}

export interface Resources {
  cpuMillicores: number;
  memoryBytes: number;
}

export interface Pod extends Meta {
  node?: string;
  phase: string;
  /** Why the scheduler has not placed it. */
  unscheduled?: Explanation;
  /** Its volumes are mounted and its network is set up. */
  hasSandbox: boolean;
  /** The runtime has made a container for it at some time, init and ephemeral ones included. */
  everStarted: boolean;
  /** In the order that they start. */
  containers: Container[];
  requests: Resources;
  limits: Resources;
  /** The limit of the pod's own cgroup. It has one only if the pod, or else every container, sets one. */
  memoryLimit?: number;
  memoryVolumes: { name: string; sizeLimit?: number }[];
  /** An emptyDir that is mounted with Bidirectional propagation. */
  propagatingVolume?: string;
  /** Unset when there are none. */
  ephemeralVolumes?: string[];
  /** Someone has added an ephemeral container. */
  isDebugged?: true;
}

/** The reasons of an ending whose message is the runtime's: containerd's, and cri-dockerd's. */
export const NEVER_RAN = ['StartError', 'ContainerCannotRun'];

const LONGEST_MESSAGE = 400;

/** Cuts from the middle: a chain of wrapped errors starts with what failed and ends with why. */
export function shortMessage(message: string): string {
  const half = LONGEST_MESSAGE / 2;
  return message.length > LONGEST_MESSAGE ? `${message.slice(0, half)} … ${message.slice(-half)}` : message;
}

/** The claims that go with it. */
export function ephemeralClaimsOf({ name, ephemeralVolumes = [] }: Pod): string[] {
  return ephemeralVolumes.map((volume) => `${name}-${volume}`);
}

export function isUnfinished({ phase }: { phase?: string }): boolean {
  return phase !== 'Succeeded' && phase !== 'Failed';
}

export function heldByPods(pods: readonly Pick<Pod, 'requests'>[]): Held {
  const total = (resource: keyof Resources): number | undefined =>
    pods.reduce((sum, pod) => sum + pod.requests[resource], 0) || undefined;
  return { pods: pods.length, cpuMillicores: total('cpuMillicores'), requestedMemoryBytes: total('memoryBytes') };
}
