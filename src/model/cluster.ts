/** The parts of a snapshot that are read from the API server, by source name. */
export interface ClusterParts {
  namespaces: import('./object.ts').Meta[];
}
