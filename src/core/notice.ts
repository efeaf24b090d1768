import { isoTime } from './time.ts';

/** What is to be said in a Kubernetes Event. */
export interface Notice {
  about: { apiVersion: string; kind: string; namespace?: string; name: string; uid?: string };
  type: 'Normal' | 'Warning';
  /** In UpperCamelCase. */
  reason: string;
  message: string;
  /** A daemon's notices with the same object, reason and key share one Event, whose count goes up. Default: the message. */
  key?: string;
}

const LONGEST_EVENT_MESSAGE = 1000;

/** A new core/v1 Event. */
export function eventOf(
  name: string,
  { about, type, reason, message }: Notice,
  source: { component: string; host?: string },
  count = 1,
): Record<string, unknown> {
  const time = isoTime(Date.now());
  return {
    metadata: { name },
    involvedObject: about,
    type,
    reason,
    message: message.slice(0, LONGEST_EVENT_MESSAGE),
    source,
    reportingComponent: source.component,
    count,
    firstTimestamp: time,
    lastTimestamp: time,
  };
}
