/** When each suspect was first seen, by the monotonic clock. */
export class Sightings {
  #earlier = new Map<string, number>();
  #current = new Map<string, number>();

  /** Records that it is a suspect now, and returns since when it has been one. */
  since(key: string, now: number): number {
    const first = this.#current.get(key) ?? this.#earlier.get(key) ?? now;
    this.#current.set(key, first);
    return first;
  }

  forget(key: string): void {
    this.#earlier.delete(key);
    this.#current.delete(key);
  }

  /** What was no suspect since the last call starts afresh, if it ever is one again. */
  dropUnrenewed(): void {
    [this.#earlier, this.#current] = [this.#current, new Map<string, number>()];
  }
}
