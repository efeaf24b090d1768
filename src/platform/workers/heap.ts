/** Node's flags for a child whose garbage is short-lived, and which does one thing at a time. */
export const SMALL_HEAP = ['--max-semi-space-size=1', '--v8-pool-size=1'];

/** For one whose memory matters more than its time. It gains little from the optimizing compilers. */
export const LEAN_HEAP = [...SMALL_HEAP, '--optimize-for-size', '--max-opt=1'];
