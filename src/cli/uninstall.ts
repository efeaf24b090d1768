import { removeConditions, removeEvents } from '../daemon/write-uninstall.ts';
import { NODE_CONDITION } from '../model/fleet.ts';
import { counted } from '../model/prose.ts';
import { connect } from '../platform/kube/connect.ts';
import type { LookingFlags } from './flags.ts';
import { noCredentials } from './scopes.ts';

/** The chart's post-delete hook. The agents have lost their rights by then, so none can put its condition back. */
export async function afterUninstall({ kubeconfig, context }: LookingFlags): Promise<void> {
  const client = await connect({ kubeconfig, context, env: process.env });
  if (!client) throw noCredentials();
  try {
    const nodes = counted(await removeConditions(client), 'Node');
    const events = counted(await removeEvents(client), 'Event');
    process.stdout.write(`Removed the condition ${NODE_CONDITION} from ${nodes}, and ${events} of bilge's.\n`);
  } finally {
    await client.close();
  }
}
