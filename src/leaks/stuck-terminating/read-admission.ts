// The webhooks and policies that stand in the way of a deletion's next step, dead or alive. None is called.
import pMap from 'p-map';
import type { ReadContext } from '../../evidence/source.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { Deletions, Gate, ServiceName } from './deletions.ts';
import { covers, matches, type ApiMatch, type ApiRule, type NamespaceLabels, type Request } from './matching.ts';
import { orNote, unlessUnserved } from './or-note.ts';
import { readOutage } from './read-blockers.ts';

interface ApiWebhook extends ApiMatch {
  name: string;
  failurePolicy?: string;
  clientConfig: { service?: ServiceName };
  rules?: ApiRule[];
  matchConditions?: unknown[];
}

interface ApiPolicy extends ApiObject {
  spec: { matchConstraints?: ApiMatch; matchConditions?: unknown[]; validations?: unknown; variables?: unknown };
}

interface ApiBinding {
  spec: { policyName: string; matchResources?: ApiMatch; validationActions?: string[] };
}

export interface Suspects {
  requests: Request[];
  namespaceLabels: NamespaceLabels;
  /** The webhooks and policies that an error names. */
  named: string[];
}

/** A gate, and what is needed to look it up in the API server's metrics. */
type Found = Gate & { operations: string[] };

const GROUP = 'admissionregistration.k8s.io/v1';
const REFUSALS =
  /^apiserver_(?:admission_webhook_rejection_count|validating_admission_policy_check_total)\{(.*)\} (\S+)$/;

export async function readAdmission(
  context: ReadContext,
  suspects: Suspects,
): Promise<Pick<Deletions, 'webhooks' | 'policies'>> {
  const isWanted = ({ name, pods }: Gate): boolean => pods.length > 0 || suspects.named.includes(name);
  // A dump has no list of a kind of which there are none.
  const ofBothSorts = async (what: string, read: typeof readWebhooks): Promise<Found[] | undefined> => {
    const lists = await Promise.all(
      ['Mutating', 'Validating'].map((sort) => orNote(context, what, () => read(context, sort, suspects))),
    );
    return lists.some(Boolean) ? lists.flatMap((list) => list?.filter(isWanted) ?? []) : undefined;
  };
  const [webhooks, policies] = await Promise.all([
    ofBothSorts('webhooks', readWebhooks).then((found) => found && withOutages(context, found)),
    ofBothSorts('admission policies', readPolicies),
  ]);
  const isInDoubt = [...(webhooks ?? []), ...(policies ?? [])].some(({ outage, pods }) => !outage && pods.length > 0);
  const lines = isInDoubt
    ? await orNote(context, 'counts of refusals', () =>
        context.api().lines('/metrics', (line) => REFUSALS.test(line), { signal: context.signal }),
      )
    : undefined;
  const counted = ({ operations, ...gate }: Found): Gate => ({
    ...gate,
    refusals: lines && refusalsOf(gate, operations, lines),
  });
  return { webhooks: webhooks?.map(counted), policies: policies?.map(counted) };
}

async function readWebhooks({ api, signal }: ReadContext, sort: string, suspects: Suspects): Promise<Found[]> {
  const kind = `${sort}WebhookConfiguration`;
  const lists = await api().list(
    resourcePath(GROUP, `${kind.toLowerCase()}s`),
    { signal },
    ({ metadata, webhooks = [] }: ApiObject & { webhooks?: ApiWebhook[] }) =>
      webhooks.map(
        ({ name, rules = [], clientConfig: { service }, failurePolicy, matchConditions = [], ...selectors }) => ({
          kind,
          configuration: metadata.name,
          name,
          service: service && { namespace: service.namespace, name: service.name },
          conditional: matchConditions.length > 0,
          failsOpen: failurePolicy === 'Ignore',
          ...reachOf(
            rules,
            suspects.requests.filter((each) =>
              matches({ ...selectors, resourceRules: rules }, each, suspects.namespaceLabels),
            ),
          ),
        }),
      ),
  );
  return lists.flat();
}

/** A policy does nothing without a binding, and a validating one stops nothing unless that denies. */
async function readPolicies(
  { api, signal }: ReadContext,
  sort: string,
  { requests, namespaceLabels }: Suspects,
): Promise<Found[]> {
  const list = <Item>(plural: string): Promise<Item[]> =>
    api()
      .list(resourcePath(GROUP, plural), { signal }, (item: Item) => item)
      .catch(unlessUnserved);
  const policies = await list<ApiPolicy>(`${sort.toLowerCase()}admissionpolicies`);
  const bindings = policies.length > 0 ? await list<ApiBinding>(`${sort.toLowerCase()}admissionpolicybindings`) : [];
  return policies.flatMap(({ metadata: { name }, spec }): Found[] => {
    const { matchConstraints = {}, matchConditions = [], validations, variables } = spec;
    const own = bindings.filter(
      (each) => each.spec.policyName === name && (each.spec.validationActions?.includes('Deny') ?? true),
    );
    const asked = requests.filter(
      (request) =>
        matches(matchConstraints, request, namespaceLabels) &&
        own.some((each) => matches(each.spec.matchResources ?? {}, request, namespaceLabels)),
    );
    const gate = {
      kind: `${sort}AdmissionPolicy`,
      configuration: name,
      name,
      conditional: matchConditions.length > 0,
      readsFinalizers: JSON.stringify([validations, variables]).includes('.finalizers'),
    };
    return own.length > 0 ? [{ ...gate, ...reachOf(matchConstraints.resourceRules ?? [], asked) }] : [];
  });
}

function reachOf(rules: ApiRule[], asked: Request[]): Pick<Found, 'pods' | 'operations' | 'isNarrow'> {
  const operations = [...new Set<string>(asked.map(({ operation }) => operation))];
  const isNarrow = rules
    .filter((rule) => asked.some((request) => covers(rule, request)))
    .every(({ resources = [] }) => !resources.some((each) => each.startsWith('*')));
  return { pods: asked.map(({ uid }) => uid), operations, isNarrow };
}

/** One that fails open and has no server does nothing. */
async function withOutages(context: ReadContext, webhooks: Found[]): Promise<Found[]> {
  const check = async (webhook: Found): Promise<Found[]> => {
    const { service, failsOpen } = webhook;
    const outage =
      service &&
      (await orNote(context, "webhooks' endpoints", () => readOutage(context.api(), service, context.signal)));
    return outage && failsOpen ? [] : [{ ...webhook, outage }];
  };
  return (await pMap(webhooks, check, { concurrency: 4 })).flat();
}

/** A webhook's count takes in the calls to it that failed. A policy's is not by operation. */
function refusalsOf({ kind, name }: Gate, operations: string[], lines: string[]): number {
  return lines.reduce((sum, line) => {
    const [, labels = '', count] = REFUSALS.exec(line) ?? [];
    const has = (label: string, value: string): boolean => `,${labels}`.includes(`,${label}="${value}"`);
    const isOwn = kind.endsWith('Policy')
      ? has('policy', name) && has('enforcement_action', 'deny')
      : has('name', name) && operations.some((operation) => has('operation', operation));
    return isOwn ? sum + Number(count) : sum;
  }, 0);
}
