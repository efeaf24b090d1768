import type { SavedPlan } from '../config/plan-file.ts';
import { InputError } from '../model/errors.ts';
import type { ReclaimFlags } from './flags.ts';

/** The plan that --plan names. With --from, which refuses one, it is not read. */
export async function reviewedPlan({
  plan,
  savePlan,
  yes,
  from,
  caller,
}: ReclaimFlags): Promise<SavedPlan | undefined> {
  if (savePlan !== undefined && (yes || plan !== undefined)) {
    throw new InputError('--save-plan only writes a plan for review, and goes with neither --yes nor --plan');
  }
  if (plan === undefined || from) return caller?.order.plan;
  return (await import('../config/plan-file.ts')).loadPlan(plan);
}
