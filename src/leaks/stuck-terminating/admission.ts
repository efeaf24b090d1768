// How surely a webhook or a policy is what stops a deletion.
import type { Blocker, Surroundings } from './blockage.ts';
import type { Culprits, Gate } from './deletions.ts';

/** Those that are asked about an object's next step, the likeliest to refuse it first. */
export function gatesBefore(uid: string, { gatesOf }: Surroundings): Gate[] {
  const rank = ({ outage, refusals = 0, readsFinalizers, kind, isNarrow, conditional }: Gate): number =>
    [outage, refusals > 0, readsFinalizers, kind.startsWith('Mutating'), !conditional, isNarrow].reduce(
      (sum: number, sign) => 2 * sum + (sign ? 1 : 0),
      0,
    );
  return gatesOf(uid).toSorted((a, b) => rank(b) - rank(a));
}

function blockerOf(gate: Gate, basis: Blocker['basis'], at: string): Blocker {
  return { type: 'admission', kind: gate.kind, name: gate.configuration, gate, basis, at };
}

/** Those that the server's own error names, while they still stand. */
export function namedBy(said: Culprits | undefined, at: string, surroundings: Surroundings): Blocker[] {
  const among = (gates: Gate[] | undefined, kind: string) => (name: string) =>
    gates
      ? gates.filter((gate) => gate.name === name).map((gate) => blockerOf(gate, 'named', at))
      : [{ type: 'admission' as const, kind, name, basis: 'named' as const, at }];
  const conversions = surroundings.conversions?.filter(({ kind = '' }) => said?.unconverted?.includes(kind)) ?? [];
  return [
    ...(said?.failedWebhooks ?? []).flatMap(among(surroundings.webhooks, 'Webhook')),
    ...(said?.failedPolicies ?? []).flatMap(among(surroundings.policies, 'ValidatingAdmissionPolicy')),
    ...conversions.map(({ name }) => conversionBlocker(name, at)),
  ];
}

export function conversionBlocker(name: string, at: string): Blocker {
  return { type: 'conversion', kind: 'CustomResourceDefinition', name, at };
}

/** It fails closed and has no server, so the step cannot pass. */
export function deadGate(uid: string, surroundings: Surroundings): Blocker | undefined {
  const gate = gatesBefore(uid, surroundings).find(({ outage, conditional }) => outage && !conditional);
  return gate && blockerOf(gate, 'dead', uid);
}

/** A policy engine that is asked about everything refuses something every day, so its count says nothing. */
export function refusingGate(uid: string, surroundings: Surroundings): Blocker | undefined {
  const gate = gatesBefore(uid, surroundings).find(({ refusals, isNarrow, readsFinalizers }) =>
    refusals === undefined ? readsFinalizers : refusals > 0 && (isNarrow === true || readsFinalizers),
  );
  return gate && blockerOf(gate, 'likely', uid);
}

/**
 * For a step that the control plane takes at once, and tries again and again. A mutating gate can stop it without refusing
 * it, by a change that makes it invalid. A validating webhook that has refused nothing is cleared.
 */
export function anyGate(uid: string, surroundings: Surroundings): Blocker | undefined {
  const gate = gatesBefore(uid, surroundings).find(
    ({ kind, refusals }) => refusals !== 0 || kind !== 'ValidatingWebhookConfiguration',
  );
  return gate && blockerOf(gate, 'likely', uid);
}

export function describeGate({ kind, name }: Pick<Gate, 'kind' | 'name'>): string {
  return `${kind.startsWith('Mutating') ? 'mutating ' : ''}${kind.endsWith('Policy') ? 'admission policy' : 'webhook'} ${name}`;
}
