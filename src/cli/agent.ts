import type { AgentFlags } from './daemon-flags.ts';

export function agent(flags: AgentFlags): Promise<void> {
  return Promise.reject(new Error(`not built yet: ${JSON.stringify(flags)}`));
}
