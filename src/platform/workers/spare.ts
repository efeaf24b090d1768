// A worker that is started before the command's code is loaded, so that the two take their time side by side.
import { runsInPod } from '../this-process.ts';
import { builtProgram, Child } from './child.ts';

let spare: Child | undefined;

/** A pod's workers must be told which namespaces to enter, and that is not known yet. */
export function startSpareWorker(): void {
  if (process.platform !== 'linux' || runsInPod()) return;
  spare = new Child(builtProgram('worker'));
  process.once('exit', () => spare?.dismiss());
}

/** It is then the caller's to end. */
export function takeSpareWorker(): Child | undefined {
  const taken = spare;
  spare = undefined;
  return taken;
}
