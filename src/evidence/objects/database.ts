const GiB = 2 ** 30;
/** etcd's default quota, and the most that it recommends. */
const USUAL_QUOTAS = [2 * GiB, 8 * GiB];

/** Half of what etcd takes in one request by default, and a bound of the API server's histogram of request bodies. */
export const LARGE_OBJECT_BYTES = 750_000;

/** The API server does not tell etcd's quota. Undefined for a database that has outgrown the usual ones. */
export function assumedQuota(databaseBytes: number): number | undefined {
  return USUAL_QUOTAS.find((quota) => databaseBytes <= quota);
}

/** Two groups serve the same Events. */
export function isEvents(resource: string): boolean {
  return resource === 'events' || resource === 'events.events.k8s.io';
}
