import { rules } from '../rules/index.ts';
import { ruleNamed } from './choices.ts';

export async function explain(id: string | undefined): Promise<void> {
  process.stdout.write(id === undefined ? listing() : await pageOf(ruleNamed(id).id));
}

function listing(): string {
  const width = Math.max(...rules.map(({ id }) => id.length));
  return rules
    .map(({ id, scope, title }) => `${id.padEnd(width)}  ${scope.padEnd('cluster'.length)}  ${title}\n`)
    .join('');
}

/** The bundler takes in every page that this pattern can name. */
async function pageOf(id: string): Promise<string> {
  return ((await import(`../../docs/rules/${id}.md`)) as { default: string }).default;
}
