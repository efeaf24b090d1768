import type { ControllerFlags } from './daemon-flags.ts';

export function controller(flags: ControllerFlags): Promise<void> {
  return Promise.reject(new Error(`not built yet: ${JSON.stringify(flags)}`));
}
