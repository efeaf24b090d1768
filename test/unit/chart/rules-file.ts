// Helm cannot import TypeScript, so what the rules declare is written out for it.
import { Document, visit } from 'yaml';
import { groupBy } from '../../../src/core/collections.ts';
import { OWNER_RIGHTS, type Right } from '../../../src/core/right.ts';
import { readersOf, withDependencies, type Source } from '../../../src/evidence/source.ts';
import { sourcesOf, type Rule } from '../../../src/leaks/define.ts';
import { rules } from '../../../src/leaks/index.ts';
import * as shared from '../../../src/evidence/index.ts';

const HEADER = ` Written by \`npm run schemas\`, from what the rules, their sources and their actions declare.

 always      the rights of the shared sources, which the controller has whichever rules it runs
 owners      the rights to look for kubebilge.dev/keep on a pod's owners
 agent       the rules that the agent runs
 controller  the rules that the controller runs, with the further rights of their sources and actions`;

export function rulesFile(): string {
  const inScope = (scope: string): Rule[] =>
    rules.filter((rule) => rule.scope === scope).sort((a, b) => (a.id < b.id ? -1 : 1));
  const common = Object.values(shared).filter((each) => typeof each === 'object');
  // The right to the API server's metrics goes with the rules that read them.
  const always = readRights(common.filter((each) => each !== shared.objectCounts));
  const entryOf = (rule: Rule): object => ({
    reads: policyRules(readRights(sourcesOf([rule])).filter((right) => !always.includes(right))),
    actions: Object.fromEntries(
      rule.actions.map((action) => [
        action.name,
        {
          mayBeSafe: rule.safeActions?.includes(action) ?? false,
          rights: policyRules(action.changes === 'cluster' ? action.rights : []),
        },
      ]),
    ),
  });
  const document = new Document({
    always: policyRules(always),
    owners: policyRules(OWNER_RIGHTS),
    agent: Object.fromEntries(inScope('node').map(({ id }) => [id, {}])),
    controller: Object.fromEntries(inScope('cluster').map((rule) => [rule.id, entryOf(rule)])),
  });
  visit(document, { Map: (_, map) => void (map.flow = map.has('verbs')) });
  document.commentBefore = HEADER;
  return document.toString({ lineWidth: 0 });
}

function readRights(sources: Source[]): Right[] {
  const all = withDependencies(sources);
  const watched = readersOf(all)
    .flatMap(({ watches = [] }) => watches)
    .map(({ apiVersion, plural }) => [plural, ...apiVersion.split('/').slice(0, -1)].join('.'));
  return [
    ...all.flatMap(({ rights = [] }) => rights),
    ...watched.flatMap((resource): Right[] => [`list ${resource}`, `watch ${resource}`]),
  ];
}

/** One for each group's resources that have the same verbs. */
function policyRules(rights: readonly Right[]): object[] {
  const pairs = [...new Set(rights)].sort().map((right) => right.split(' ') as [string, string]);
  const targets = [...groupBy(pairs, ([, target]) => target)].map(([target, alike]) => {
    const [resource, ...group] = target.split('.');
    return {
      resource,
      group: target.startsWith('/') ? undefined : group.join('.'),
      verbs: alike.map(([verb]) => verb),
    };
  });
  return [...groupBy(targets, ({ group, verbs }) => `${group} ${verbs}`).values()].map((alike) => {
    const [{ group, verbs }, resources] = [alike[0]!, alike.map(({ resource }) => resource)];
    return group === undefined ? { nonResourceURLs: resources, verbs } : { apiGroups: [group], resources, verbs };
  });
}
