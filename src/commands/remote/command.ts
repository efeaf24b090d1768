// scan, why, reclaim and relieve with --node: the part that runs on the operator's machine.
import { InputError } from '../../core/errors.ts';
import { EXIT } from '../../core/exit.ts';
import { DEFAULT_ACTIONS_PER_SECOND } from '../../core/settings.ts';
import { parseTarget } from '../../evidence/pressure/threshold.ts';
import type { KubeApi } from '../../platform/kube/api.ts';
import { findAccess } from '../../platform/kube/connect.ts';
import { clientWithExec } from '../../platform/kube/exec.ts';
import { DEFAULT_TIMING } from '../../platform/kube/timing.ts';
import { plainText } from '../../report/plain-text.ts';
import { exitStatusOf } from '../../report/verdict.ts';
import { choose, wishesOf, type Choices } from '../choices.ts';
import { savePlan } from '../config/plan-file.ts';
import { readNodeReport } from '../fleet/read.ts';
import { requireNamespaces } from '../namespaces.ts';
import type { ReclaimFlags, RelieveFlags, WhyFlags } from '../options.ts';
import { aimed, carriedFlags, print } from '../publish.ts';
import { minAgeFor, reviewedPlan } from '../reviewed-plan.ts';
import { noCredentials } from '../scopes.ts';
import { inSession } from '../session.ts';
import type { Result } from './direct.ts';
import { PROTOCOL, type Order } from './protocol.ts';
import { journalRelayed } from './relayed-actions.ts';
import { NoWayIn, runOnNode } from './run-on-node.ts';

type RemoteFlags = WhyFlags & ReclaimFlags & RelieveFlags & { node: string; id?: string };

export async function remotely(command: Order['command'], flags: RemoteFlags): Promise<number> {
  const { orderFor, choices } = await orderOf(command, flags);
  const access = await findAccess({ ...flags, env: process.env }, DEFAULT_TIMING);
  if (!access) throw noCredentials();
  const { api, exec } = clientWithExec(access, DEFAULT_TIMING);
  const way = { api, exec, namespace: flags.agentNamespace, image: flags.image, timeoutMs: flags.timeout };
  const warn = (line: string): void => void process.stderr.write(`${plainText(line)}\n`);

  const { status, report, plan } = await inSession(flags, async (session): Promise<Result> => {
    await requireNamespaces(api, flags.namespace, session.stop);
    try {
      const result = await runOnNode(orderFor(api), way, { ...session, warn, serverTime: () => api.serverTime?.() });
      const folder = choices.settings.journalFolder;
      if (flags.yes) await journalRelayed(result.report, { node: flags.node, folder }, api, session);
      return { ...result, report: aimed(result.report, flags, api.context) };
    } catch (error) {
      if (!(error instanceof NoWayIn)) throw error;
      if (command === 'why') {
        const { whyFromAfar } = await import('../why/command.ts');
        return { status: EXIT.clean, report: await whyFromAfar(flags, { ...session, api: () => api }, error.message) };
      }
      if (command !== 'scan') throw error;
      const published = await readNodeReport(api, flags.node, session.stop, wishesOf(flags, choices, api.context));
      if (!published) throw new InputError(`${error.message}; nor is there a published report of it that you may read`);
      published.notes.unshift(
        `This is the report that the node's agent published, not a new reading: ${error.message}`,
      );
      return { status: exitStatusOf(published, choices.settings.failOn), report: published };
    }
  }).finally(() => api.close());

  if (flags.savePlan !== undefined) {
    if (!plan) throw new InputError(`${flags.node} sent no plan to save`);
    await savePlan(flags.savePlan, plan);
  }
  const printed = await print(report, flags, {
    ...choices.settings,
    failOn: report.verdict?.failOn ?? choices.settings.failOn,
  });
  // An older bilge on the node may call clean what the Result line here does not.
  return status === EXIT.clean ? printed : status;
}

/** Reads the operator's files and checks their flags, so that a mistake is found before the cluster is asked anything. */
export async function orderOf(
  command: Order['command'],
  given: RemoteFlags,
): Promise<{ orderFor: (api: KubeApi) => Order; choices: Choices }> {
  refuseConflicts(given);
  const plan = await reviewedPlan(given);
  const flags = { ...given, minAge: minAgeFor(given, plan) };
  const choices = await choose(flags);
  if (['scan', 'reclaim'].includes(command) && !choices.rules.some(({ scope }) => scope === 'node'))
    throw new InputError('none of the chosen rules looks at a node; check --rule and --skip-rule, or leave out --node');
  flags.target?.forEach((target) => parseTarget(target));

  const { node, kubeletRoot, runtimeEndpoint, namespace, selector, rule, skipRule, finding } = flags;
  const { target, yes, allow, maxActions, savePlan, resource, watch, id } = flags;
  // The config's journal folder is one of this machine's, and stays here.
  const { minAgeMs, failOn, actionsPerSecond = DEFAULT_ACTIONS_PER_SECOND, exclude, rules } = choices.settings;
  const orderFor = (api: KubeApi): Order => ({
    type: 'order',
    protocol: PROTOCOL,
    command,
    cluster: { context: api.context, server: api.server, namespace: api.namespace },
    flags: {
      ...{ nodeName: node, kubeletRoot, runtimeEndpoint },
      ...{ namespace, selector, rule, skipRule, finding },
      ...{ target, yes, allow, maxActions, savePlan, resource, watch, id },
    },
    settings: { minAgeMs, failOn, maxActions: choices.settings.maxActions, actionsPerSecond, exclude, rules },
    plan,
    carriedFlags: carriedFlags(flags, api.context),
  });
  return { orderFor, choices };
}

function refuseConflicts({ from, demo, scope = 'node', nodeName, resource }: RemoteFlags): void {
  const refuse = (flag: string, why: string): never => {
    throw new InputError(`--node does not go with ${flag}: ${why}`);
  };
  if (from) refuse('--from', 'one reads a live node, and the other a file');
  if (demo) refuse('--demo', 'one reads a live node, and the other a recording');
  if (scope !== 'node') refuse(`--scope ${scope}`, "it runs the node's rules alone");
  if (resource === 'database') refuse('database', "that is the cluster's, and no node's");
  if (nodeName !== undefined) refuse('--node-name', 'that names the machine on which you type');
}
