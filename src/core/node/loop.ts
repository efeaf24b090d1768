export interface LoopDevice {
  device: string;
  file: string;
  /** As `major:minor`: its own, its partitions', and those of the devices that are mapped onto it. */
  numbers: string[];
}

/** Names a file whatever its path has become. The kernel tells it of a loop device's file, even a deleted one. */
export interface FileIdentity {
  /** As `major:minor`, of its filesystem. */
  device: string;
  inode: string;
}
