// What the daemons leave in the API that is no part of the Helm release.
import pMap from 'p-map';
import type { LookingFlags } from '../commands/options.ts';
import { noCredentials } from '../commands/scopes.ts';
import { BY_AGENT, BY_CONTROLLER } from '../core/past.ts';
import { counted } from '../core/prose.ts';
import { ApiError, type KubeApi } from '../platform/kube/api.ts';
import { connect } from '../platform/kube/connect.ts';
import type { ApiObject } from '../platform/kube/metadata.ts';
import { resourcePath } from '../platform/kube/paths.ts';
import { NODE_CONDITION } from '../report/objects.ts';
import type { WatchedNode } from './agent/node-view.ts';

const COMPONENTS = [BY_AGENT, BY_CONTROLLER];
const PACE = { concurrency: 8 };

/** The chart's post-delete hook. The agents have lost their rights by then, so none can put its condition back. */
export async function afterUninstall(flags: LookingFlags): Promise<void> {
  const client = await connect({ ...flags, env: process.env });
  if (!client) throw noCredentials();
  try {
    const nodes = counted(await removeConditions(client), 'Node');
    const events = counted(await removeEvents(client), 'Event');
    process.stdout.write(`Removed the condition ${NODE_CONDITION} from ${nodes}, and ${events} of bilge's.\n`);
  } finally {
    await client.close();
  }
}

/** Resolves to the number of Nodes that had it. */
async function removeConditions(api: KubeApi): Promise<number> {
  const names = await api.list(
    resourcePath('v1', 'nodes'),
    { consistent: true },
    ({ metadata, status }: WatchedNode) =>
      status?.conditions?.some(({ type }) => type === NODE_CONDITION) ? metadata.name : undefined,
  );
  const patch = { status: { conditions: [{ type: NODE_CONDITION, $patch: 'delete' }] } };
  const remove = (name: string): Promise<unknown> =>
    api.send('PATCH', `${resourcePath('v1', 'nodes', undefined, name)}/status`, patch, { strategic: true });
  await pMap(names, (name) => remove(name).catch(passOverGone), PACE);
  return names.length;
}

/** Resolves to their number. */
async function removeEvents(api: KubeApi): Promise<number> {
  const paths: string[] = [];
  for (const component of COMPONENTS) {
    const options = { fieldSelector: `source=${component}`, consistent: true, metadataOnly: true };
    const found = await api.list(resourcePath('v1', 'events'), options, ({ metadata }: ApiObject) =>
      resourcePath('v1', 'events', metadata.namespace, metadata.name),
    );
    for (const path of found) paths.push(path);
  }
  await pMap(paths, (path) => api.send('DELETE', path, {}).catch(passOverGone), PACE);
  return paths.length;
}

function passOverGone(error: unknown): void {
  if (!(error instanceof ApiError && error.status === 404)) throw error;
}
