import { codeOf } from '../../model/errors.ts';
import type { ResetFailedStep } from '../../model/step.ts';
import { MANAGER, readProperty } from '../../platform/systemd/units.ts';
import { resetFailed as reset } from '../../platform/systemd/write-units.ts';
import type { Action } from '../action.ts';

export const resetFailed: Action<ResetFailedStep> = async ({ identity: name }, { host, signal }) => {
  const bus = await host.systemd(signal);

  /** Undefined once systemd has forgotten it. GetUnit, unlike the unit's own path, does not load it again. */
  async function stateOf(): Promise<string | undefined> {
    try {
      const path = await bus.call<string>(
        { interface: MANAGER, member: 'GetUnit', signature: 's', body: [name] },
        signal,
      );
      return await readProperty<string>(bus, 'ActiveState', signal, path);
    } catch (error) {
      if (codeOf(error)?.endsWith('.NoSuchUnit')) return undefined;
      throw error;
    }
  }

  if ((await stateOf()) !== 'failed') return { refused: 'it is no longer failed' };
  return {
    async perform() {
      await reset(bus, name, signal);
      return {
        async measure() {
          const state = await stateOf();
          return state === undefined
            ? { freed: { units: 1 } }
            : { freed: {}, remains: `systemd still has it, as ${state}` };
        },
      };
    },
  };
};
