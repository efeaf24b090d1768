// Which requests a webhook or a policy is asked about, as the API server matches them. CEL is not evaluated.
import { groupOf, pluralOf, type Kind } from '../../evidence/objects/census.ts';

type Labels = Record<string, string>;

/** The request that must pass for a deletion to go on. */
export interface Request extends Pick<Kind, 'apiVersion' | 'resource'> {
  /** Of the object that it is about. */
  uid: string;
  name: string;
  namespace?: string;
  labels?: Labels;
  operation: 'UPDATE' | 'DELETE';
  subresource?: string;
}

interface ApiSelector {
  matchLabels?: Labels;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

export interface ApiRule {
  operations?: string[];
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
  scope?: string;
}

export interface ApiMatch {
  resourceRules?: ApiRule[];
  excludeResourceRules?: ApiRule[];
  namespaceSelector?: ApiSelector;
  objectSelector?: ApiSelector;
}

export type NamespaceLabels = ReadonlyMap<string | undefined, Labels>;

/** With no `resourceRules`, as a binding may have, any resource matches. */
export function matches(match: ApiMatch, request: Request, namespaceLabels: NamespaceLabels): boolean {
  const { resourceRules, excludeResourceRules = [], namespaceSelector, objectSelector } = match;
  const namespace = request.resource === 'namespaces' ? request.name : request.namespace;
  return (
    // The API server exempts these, so that a broken webhook can be removed.
    groupOf(request) !== 'admissionregistration.k8s.io' &&
    (resourceRules?.some((rule) => covers(rule, request)) ?? true) &&
    !excludeResourceRules.some((rule) => covers(rule, request)) &&
    selects(objectSelector, request.labels ?? {}) &&
    (namespace === undefined || selects(namespaceSelector, namespaceLabels.get(namespace)))
  );
}

export function covers(
  { operations = [], apiGroups = [], resources = [], resourceNames, scope }: ApiRule,
  request: Request,
): boolean {
  const fits = (pattern: string | undefined, value: string): boolean => pattern === '*' || pattern === value;
  return (
    scope !== (request.namespace === undefined ? 'Namespaced' : 'Cluster') &&
    operations.some((each) => fits(each, request.operation)) &&
    apiGroups.some((each) => fits(each, groupOf(request))) &&
    (!resourceNames?.length || resourceNames.includes(request.name)) &&
    resources.some((each) => {
      const [plural, subresource = ''] = each.split('/');
      return fits(plural, pluralOf(request)) && fits(subresource, request.subresource ?? '');
    })
  );
}

/** Labels that are unknown satisfy only an empty selector. */
function selects({ matchLabels = {}, matchExpressions = [] }: ApiSelector = {}, labels?: Labels): boolean {
  const terms = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
  return [...terms, ...matchExpressions].every(({ key, operator, values = [] }) => {
    if (!labels) return false;
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    const isFound = value !== undefined && (operator.endsWith('In') ? values.includes(value) : true);
    return isFound === (operator === 'In' || operator === 'Exists');
  });
}
