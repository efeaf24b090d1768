/**
 * Something that one leak can cause and another can show. A finding that `suffers` a condition is linked to those
 * that `drive` it.
 */
export type Condition =
  /** A pod, by UID, whose volumes cannot be released. */
  | `volumes of ${string}`
  /** A node whose kubelet does not move. */
  | `kubelet on ${string}`
  /** A node that is short of something, by its name in `Held`. */
  | `${'addresses' | 'memoryBytes' | 'diskBytes' | 'inodes' | 'pids'} on ${string}`
  /** Too many API objects of a resource, as the API server's metrics name it: `pods`, `jobs.batch`. */
  | `count of ${string}`;
