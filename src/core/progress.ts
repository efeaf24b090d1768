/** How far some work has come. */
export interface Extent {
  done?: number;
  /** Unset if it is not known. */
  total?: number;
  /** A plural noun. Unset for a plan's steps. */
  unit?: string;
  /** Its parts are so unlike that the pace so far says nothing of the rest. */
  isUneven?: boolean;
  /** When it stops waiting, by `performance.now`. */
  until?: number;
  /** The run goes beyond the default cap, so its progress is worth a line in a log. */
  isLong?: boolean;
}

/** Says what is under way. It is cheap, and may be called for every item. */
export type OnProgress = (text: string, extent?: Extent) => void;
