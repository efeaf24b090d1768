// A host for an action's unit tests. It answers from a description, and records each change in place of making it.
import { nodeParts, NOW } from './node.ts';

const CHANGING_CALLS = ['Reload', 'ResetFailedUnit', 'StopUnit'];
const NOTHING_THERE = {
  findUsers: [[]],
  findPinners: [],
  findWaiters: [],
  findForeignMounts: [],
  findHiddenNetworks: [],
  findPrograms: [],
  findRenamedKubelets: [],
};

export const failure = (code, message = code) => Object.assign(new Error(message), { code });

/**
 * `reads` and `writes` hold a worker's answers by operation, and `systemd` the bus's by method or property. `channel` answers the runtime's other calls. Each is a
 * value, an error to throw, or a function of the arguments. An unmount that `writes` does not answer takes effect.
 */
function recordingHost({
  mounts = [],
  sandboxes = [],
  containers = [],
  runtimeName = 'containerd',
  reads = {},
  writes = {},
  systemd = {},
  channel = () => ({ info: {} }),
}) {
  const node = { mounts, changes: [] };
  async function answer(given, ...values) {
    const result = typeof given === 'function' ? await given(...values) : given;
    if (result instanceof Error) throw result;
    return result;
  }
  function unmount(path) {
    const top = node.mounts.findLast((mount) => mount.path === path);
    node.mounts = node.mounts.filter((mount) => mount !== top);
  }
  async function write(name, ...values) {
    node.changes.push([name, ...values]);
    const result = await answer(writes[name], ...values);
    if (name === 'unmount' && result === undefined) unmount(values[0]);
    return result;
  }
  async function call({ member, body = [], path }) {
    if (CHANGING_CALLS.includes(member)) node.changes.push([member, ...body]);
    return member === 'Get' ? { value: await answer(systemd[body[1]], path) } : answer(systemd[member], ...body);
  }
  const runtime = {
    listSandboxes: () => answer(sandboxes),
    listContainers: () => answer(containers),
    version: async () => ({ name: runtimeName }),
    channel: { call: async (method, request) => channel(method, request) },
  };
  node.host = {
    options: {},
    sightings: { since: () => -Infinity },
    mounts: async () => node.mounts,
    reader:
      () =>
      (name, ...values) =>
        answer({ ...NOTHING_THERE, ...reads }[name], ...values),
    workers: { caller: () => write },
    runtime: async () => runtime,
    systemd: async () => ({ call }),
  };
  return node;
}

/** The node as an action finds it. `parts` is the batch's earlier reading, and `lacks` a part that it did not get. */
export function actionContext({ parts = {}, lacks, api = {}, ...now } = {}) {
  const node = recordingHost(now);
  const kubelet = { runtimeEndpoint: '/runtime.sock', staticPodPath: '/manifest.yaml', ...parts.kubelet };
  const snapshot = { parts: nodeParts({ mounts: node.mounts, ...parts, kubelet }), origin: { scopes: ['node'] } };
  delete snapshot.parts[lacks];
  const { signal } = new AbortController();
  return { node, context: { host: node.host, api: () => api, signal, now: () => NOW, snapshot } };
}

/** Prepares a step and, unless it is refused, performs it. `failed` is what either threw. */
export async function attempt(action, step, world) {
  const { node, context } = actionContext(world);
  try {
    const prepared = await action(step, context);
    const result = 'refused' in prepared ? prepared : await prepared.perform();
    return { ...result, changes: node.changes };
  } catch (error) {
    return { failed: error.message, changes: node.changes };
  }
}

/** What `reads` needs for the kubelet's one static manifest to name that UID. */
export const manifestOf = (uid) => ({
  fileStatus: (path) => (path === '/manifest.yaml' ? { kind: 'file', changedAt: 0 } : undefined),
  readText: (path) => (path === '/manifest.yaml' ? `metadata: {name: web, uid: ${uid}}` : undefined),
});
