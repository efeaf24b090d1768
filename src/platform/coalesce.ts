/** Lets callers share readings. Each still gets one that began after it asked, never an older one. */
export function coalesced<Result>(read: () => Promise<Result>): () => Promise<Result> {
  let current: Promise<unknown> = Promise.resolve();
  let next: Promise<Result> | undefined;
  return () =>
    (next ??= current.then(() => {
      next = undefined;
      const reading = read();
      current = Promise.allSettled([reading]).then(() => undefined);
      return reading;
    }));
}
