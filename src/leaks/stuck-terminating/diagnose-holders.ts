import { describeObject } from '../../core/object.ts';
import { isUnfinished } from '../../evidence/pods/pod.ts';
import type { Blockage } from './blockage.ts';
import { FINALIZERS } from './deletions.ts';
import { describing, type Diagnosis } from './diagnosis.ts';

const TO_KEEP_THE_DATA = "If the data is still needed, first set the volume's reclaim policy to Retain";

export function holder(blockage: Blockage): Diagnosis {
  const { kind, holder: found } = blockage;
  const { phase, node = '', owner } = found ?? {};
  const what = describeObject(blockage);
  const common = { evidence: [], inspect: found ? [describing(found)] : [] };
  if (kind === 'Pod') {
    return {
      ...common,
      cause: isUnfinished({ phase })
        ? `${what} still uses the claim, and has not been deleted`
        : `${what} has ended, but holds its claims until it is deleted`,
      evidence: owner ? [`it belongs to ${owner.kind} ${owner.name}`] : [],
      advice: `the claim's deletion cannot be undone: it goes with its last pod, even at a rollout. ${TO_KEEP_THE_DATA}. Then delete the pod, or scale down what owns it`,
      prevention: 'delete a workload, and its ended pods, before its claims',
    };
  }
  if (kind === 'VolumeAttachment') {
    return {
      ...common,
      cause: `${what} still attaches the volume to node ${node}, and nothing has asked for a detach`,
      advice:
        "look for a pod on that node that uses it, and at the Node's status.volumesInUse. Deleting the attachment detaches the disk, mounted or not",
      prevention: "let a volume's pods end before it is deleted",
    };
  }
  return {
    ...common,
    cause: `the volume is still bound to ${what}, which has not been deleted`,
    advice: `the volume's deletion cannot be undone, but it works for as long as its claim stays. ${TO_KEEP_THE_DATA}. Then delete the claim`,
    prevention: 'delete the claim, and leave its volume to the reclaim policy',
  };
}

export function collector({ name, holder: found }: Blockage): Diagnosis {
  return {
    cause: `the garbage collector has not ${name === FINALIZERS.orphan ? 'detached' : 'deleted'} ${found ? describeObject(found) : 'a dependent'}, which finalizer ${name} waits for`,
    evidence: [],
    advice:
      "check that kube-controller-manager runs, and read its log for the collector's error. A dependent that has another owner stays, and only loses this one",
    inspect: found ? [describing(found)] : [],
    prevention: "alert on kube-controller-manager's health, and on the depth of its garbage_collector work queues",
  };
}

export function remade({ holder: found }: Blockage): Diagnosis {
  return {
    cause: `its dependents are made again as fast as foreground deletion removes them; ${found ? describeObject(found) : 'the latest'} is younger than the deletion`,
    evidence: [],
    advice:
      'delete it again with --cascade=background, which removes it first and its dependents after, or stop its controller for a moment',
    inspect: found ? [describing(found)] : [],
    prevention:
      'have its controller leave alone an object that has a deletionTimestamp, or delete such objects in the background',
  };
}

export function unfinished(): Diagnosis {
  return {
    cause: 'it has no finalizer left, but the delete that would remove it was never completed',
    evidence: [],
    advice: "delete it again, and read the API server's answer",
    inspect: [],
    prevention: 'alert on objects that keep a deletionTimestamp',
  };
}
