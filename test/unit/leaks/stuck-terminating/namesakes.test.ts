import { expect, test } from 'vitest';
import { readNamesakes } from '../../../../src/leaks/stuck-terminating/read-blockers.ts';
import { MemoryCluster, object } from '../../../builders/cluster.ts';

test("an application named for a service is not taken for the controller of a load balancer's finalizer", async () => {
  const cluster = new MemoryCluster(object('Deployment', 'cart-service'), object('Deployment', 'aws-load-balancer'));
  const found = await readNamesakes(cluster, [{ name: 'service.k8s.aws/resources' }], new AbortController().signal);
  expect(found.map(({ name }) => name)).toEqual(['aws-load-balancer']);
});
