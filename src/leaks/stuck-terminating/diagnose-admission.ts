import { describeObject } from '../../core/object.ts';
import { counted } from '../../core/prose.ts';
import { operand } from '../../core/shell.ts';
import { describeGate } from './admission.ts';
import type { Blockage, Surroundings } from './blockage.ts';
import type { ServiceName } from './deletions.ts';
import type { Diagnosis } from './diagnosis.ts';

export function admission(blockage: Blockage, { complaintsOf }: Surroundings): Diagnosis {
  const { kind, name, gate, basis, holder, at, namespaces } = blockage;
  const { service, outage, refusals } = gate ?? {};
  const what = describeGate(gate ?? { kind, name });
  const inspect = [
    kind === 'Webhook'
      ? ['get', 'mutatingwebhookconfigurations,validatingwebhookconfigurations']
      : ['describe', operand(kind.toLowerCase()), operand(name)],
    ...inspectService(service),
  ];
  if (service && outage) {
    return {
      cause: `${what} fails closed, and its ${describeObject({ kind: 'Service', ...service })} ${outage}`,
      evidence: gate?.conditional && basis === 'likely' ? ['it has matchConditions, which were not evaluated'] : [],
      advice:
        "bring the webhook's server back. If it was uninstalled for good, remove the configuration that it left; that also ends the checks that it made",
      inspect,
      prevention:
        'run several replicas of a webhook, exempt its own namespace, and uninstall its configuration with it',
    };
  }

  const failure = namespaces
    .find(({ uid }) => uid === at)
    ?.state?.conditions.find(({ type }) => type.endsWith('ContentFailure'));
  const said = failure?.message ?? complaintsOf(at)[0]?.message;
  const step = holder
    ? `the garbage collector's request about ${describeObject(holder)}`
    : 'the request that would end the deletion';
  const how =
    kind.startsWith('Mutating') && !refusals ? 'rewrites it into one that the API server rejects' : 'refuses it';
  return {
    cause:
      basis === 'named'
        ? `${what} stops a request that the deletion needs${said ? `: ${said}` : ''}`
        : `${what} is asked about ${step}, and most likely ${how}`,
    evidence: [
      ...(refusals
        ? [`the API server has counted ${counted(refusals, 'request')} that it refused or failed to answer`]
        : []),
      ...(basis === 'likely'
        ? [
            'it was not called, so this is inferred; the exact error is in the log of the controller that makes the request',
          ]
        : []),
    ],
    advice: `repair it, or exempt from it ${holder ? 'the garbage collector' : 'objects that have a deletionTimestamp'}; the deletion then goes on by itself. Removing it also ends the checks that it made`,
    inspect,
    prevention: 'let updates to an object that is being deleted pass unchanged, and change pods only on CREATE',
  };
}

export function conversion({ name, basis }: Blockage, { conversions }: Surroundings): Diagnosis {
  const { service, outage, message } = conversions?.find((each) => each.name === name) ?? {};
  const why = service && outage ? `, since its ${describeObject({ kind: 'Service', ...service })} ${outage}` : '';
  return {
    cause: `the conversion webhook of ${name} fails${why}, so ${basis === 'likely' ? 'the garbage collector cannot list that kind, which most likely stalls it' : 'objects of that kind cannot be read or deleted'}`,
    evidence: message ? [message] : [],
    advice:
      "bring the webhook's server back, or renew its caBundle. Only if it was uninstalled for good, set the definition's conversion strategy to None: stored objects are then served unconverted",
    inspect: [['describe', 'customresourcedefinition', operand(name)], ...inspectService(service)],
    prevention: "delete an operator's objects and definitions before the operator",
  };
}

export function api({ name }: Blockage, { unavailableApis }: Surroundings): Diagnosis {
  const found = unavailableApis?.find((each) => each.name === name);
  return {
    cause: `APIService ${name} ${found ? 'is unavailable' : 'did not answer'}, so the namespace controller cannot tell whether objects of that API remain`,
    evidence: found?.message ? [found.message] : [],
    advice:
      'bring back the server behind it. Remove the APIService only if that server was uninstalled for good: what it stores would not be cleaned up',
    inspect: [['describe', 'apiservice', operand(name)], ...inspectService(found?.service)],
    prevention: 'alert on aggregator_unavailable_apiservice, and uninstall an APIService with its server',
  };
}

function inspectService(service: ServiceName | undefined): string[][] {
  return service ? [['get', '-n', service.namespace, 'deployments,pods,services,endpointslices']] : [];
}
