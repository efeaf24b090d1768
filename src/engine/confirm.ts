import type { Refusal } from '../actions/action.ts';
import { describeObject } from '../core/object.ts';
import type { Intent } from '../core/outcome.ts';
import type { Assessment } from './assess.ts';
import type { Confirmed } from './stamp.ts';

/** From a reviewed intent to the step that its rule proposes in this reading, or to why it does not. */
export type Confirmer = (intent: Intent) => Confirmed | Refusal;

export function confirmerOf({ findings, excluded, spared, rules, snapshot }: Assessment): Confirmer {
  const proposed = new Map(
    findings.flatMap(({ id, remedy }) => remedy.steps.map((step) => [`${id} ${step.action} ${step.identity}`, step])),
  );
  const named = new Map(findings.flatMap(({ remedy }) => remedy.steps.map((step) => [step.identity, step])));
  const whys = new Map(
    findings.map(({ id, subject, summary, cause }) => [
      id,
      { about: describeObject(subject), why: `${summary} Cause: ${cause}` },
    ]),
  );
  const reasons = new Map(spared.map(({ identity, reason }) => [identity, reason]));

  return ({ finding, rule, action, identity, risk }) => {
    const step = proposed.get(`${finding} ${action} ${identity}`);
    if (step)
      return step.risk === 'disruptive' && risk === 'safe'
        ? { refused: 'it was safe when planned, and is disruptive now' }
        : { step, snapshot, ...whys.get(finding) };

    const coverage = rules.find(({ id }) => id === rule);
    if (coverage?.status !== 'ran') {
      const source = snapshot.sources.find(({ name }) => coverage?.lacks?.includes(name));
      return { refused: `it could not be checked again: ${source?.detail ?? `rule ${rule} is not in use`}` };
    }
    if (excluded.some(({ id }) => id === finding)) return { refused: 'the config excludes it' };
    const other = named.get(identity);
    if (other) return { refused: `it now needs ${other.action} (${other.risk}), which was not planned` };
    return { refused: reasons.get(identity) ?? 'it is gone, or the finding no longer holds for it' };
  };
}
