import type { ActionName, Step } from '../../model/step.ts';
import type { Action } from '../action.ts';
import { deleteJob } from './delete-job.ts';
import { detachMount } from './detach-mount.ts';
import { emptyAndDetach } from './empty-and-detach.ts';
import { evictPod } from './evict-pod.ts';
import { suspendCronJob } from './suspend-cronjob.ts';
import { unmount } from './unmount.ts';

const actions: { [Name in ActionName]: Action<Extract<Step, { action: Name }>> } = {
  'delete-job': deleteJob,
  'suspend-cronjob': suspendCronJob,
  'evict-pod': evictPod,
  unmount,
  'detach-mount': detachMount,
  'empty-and-detach': emptyAndDetach,
};

export const prepare: Action<Step> = (step, context) => (actions[step.action] as Action<Step>)(step, context);
