/** How long the client waits, in milliseconds. */
export interface Timing {
  /** For the name lookup, the proxy and the TLS handshake together. */
  connectMs: number;
  /** For the next byte of an answer. */
  silenceMs: number;
  /** Before asking whether a silent server is there at all, and for the answer to that. */
  doubtMs: number;
  /** Before sending again a kind of request that has kept failing. */
  holdMs: number;
  /** From a read's first try to its last. */
  retryMs: number;
  /** For a credential plugin, when nobody is at the terminal to log in. */
  credentialMs: number;
  /** Before the first retry. It doubles with each one. */
  backoffMs: number;
}

export const DEFAULT_TIMING: Timing = {
  connectMs: 10_000,
  // Just over the API server's own limit for a request, so that a slow server gets to say so itself.
  silenceMs: 65_000,
  doubtMs: 10_000,
  holdMs: 60_000,
  // Under that limit, so that a read which the server has timed out is not made again.
  retryMs: 45_000,
  credentialMs: 30_000,
  backoffMs: 200,
};

/** Nobody waits for a daemon, and it paces its own tries. */
export const DAEMON_TIMING: Partial<Timing> = { holdMs: 0, retryMs: 120_000 };
