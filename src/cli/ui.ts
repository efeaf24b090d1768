import type { UiFlags } from './ui-flags.ts';

export function ui(flags: UiFlags): Promise<void> {
  return Promise.reject(new Error(`not built yet: ${JSON.stringify(flags)}`));
}
