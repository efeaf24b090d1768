import { operand } from '../../core/shell.ts';

export interface Diagnosis {
  cause: string;
  evidence: string[];
  advice: string;
  /** Arguments for kubectl. */
  inspect: string[][];
  prevention: string;
  /** Nothing shows that it is more than slow. */
  mayBeAtWork?: boolean;
}

export function describing({
  resource,
  namespace,
  name,
}: {
  resource: string;
  namespace?: string;
  name: string;
}): string[] {
  // `describe` would print a Secret's annotations and a ConfigMap's data.
  const verb = ['secrets', 'configmaps'].includes(resource) ? 'get' : 'describe';
  return [verb, ...(namespace === undefined ? [] : ['-n', namespace]), operand(resource), operand(name)];
}
