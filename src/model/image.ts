export interface Image {
  id: string;
  /** Its tags, then its digests. */
  names: string[];
  /** A registry gave it a digest, so it can be pulled again. */
  isPullable: boolean;
  /** What removing it would give back: its layers that no other image shares, where the runtime tells, else its size. */
  diskBytes: number;
  inodes?: number;
  /** Why it must stay. */
  neededBy?: string;
}

export interface ImageParts {
  images: Image[];
}
