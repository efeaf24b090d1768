import type { Holder } from './node.ts';

export interface DeletedFileHolder extends Holder {
  by: 'open file' | 'mapped file';
  /** The link in /proc through which the file can still be read. */
  link: string;
  /** It has the file open for writing, or mapped as code. */
  use?: 'writes' | 'runs';
}

/** An inode that has no name left, and that processes keep from being freed. */
export interface DeletedFile {
  /** `major:minor` of the filesystem that stores it. For a file in an overlay, that of the writable layer. */
  filesystem: string;
  /** Allocated, so a sparse file counts for what it takes. */
  bytes: number;
  inode: string;
  /** Its last name, as its first holder saw it. */
  path: string;
  isInMemory: boolean;
  /** It was deleted at this time or before. */
  deletedBy: number;
  /** Lowest PID first. */
  holders: DeletedFileHolder[];
}

export interface DeletedFileParts {
  'deleted-files': DeletedFile[];
}
