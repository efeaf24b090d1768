// Prints what `kubectl get pods -A` would for a large cluster: `node bench/large-dump.mjs PODS json|yaml`.
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { stringify } from 'yaml';

const [count, format] = process.argv.slice(2);
const time = '2026-03-01T10:00:00Z';
const env = Array.from({ length: 20 }, (_, index) => ({ name: `SETTING_${index}`, value: 'VALUE' }));
const pod = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { creationTimestamp: time, name: 'web-INDEX', namespace: 'team-GROUP', uid: 'UID' },
  spec: { containers: [{ env, image: 'registry.example/web:1', name: 'web' }], nodeName: 'node-GROUP' },
  status: { phase: 'Running', startTime: time },
};
const [head, item, separator, tail] =
  format === 'yaml'
    ? ['apiVersion: v1\nitems:\n', stringify([pod], { indentSeq: false }), '', 'kind: List\n']
    : ['{"apiVersion": "v1", "items": [\n', JSON.stringify(pod, null, 4), ',\n', '], "kind": "List"}\n'];

process.stdout.write(head);
for (let index = 0; index < Number(count); index++) {
  const text = item
    .replace('INDEX', index)
    .replace('UID', randomUUID())
    .replaceAll('GROUP', index % 5000)
    .replaceAll('VALUE', () => `v${randomBytes(12).toString('hex')}`);
  if (!process.stdout.write((index > 0 ? separator : '') + text)) await once(process.stdout, 'drain');
}
process.stdout.write(tail);
