/** The API server's time of day, carried on from its last answer by the monotonic clock. */
export class ServerClock {
  #offset?: number;

  /** `time` is no earlier than the server's when it answered a request that was sent at `sentAt`, by `performance.now`. */
  set(time: number | undefined, sentAt: number): void {
    if (time !== undefined && Number.isFinite(time)) this.#offset = time - sentAt;
  }

  /** An HTTP date is rounded down to the second. */
  setFromHeader(date: string | undefined, sentAt: number): void {
    this.set(Date.parse(date ?? '') + 1000, sentAt);
  }

  /** The latest that it can be there, so that a clock which agrees with it is never found to be ahead. */
  latest(): number | undefined {
    return this.#offset === undefined ? undefined : Math.ceil(this.#offset + performance.now());
  }
}
