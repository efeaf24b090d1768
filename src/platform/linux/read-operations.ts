import { fileStatus, listFolder, readText, resolveLinks, usedBytes } from './files.ts';
import { watchFilesystem } from './filesystem-watch.ts';
import { findPinners, findUsers } from './holders.ts';
import { findPrograms } from './processes.ts';

/** What a worker can be asked that changes nothing. A first argument that is a path is the one that may block. */
export const readOperations = {
  fileStatus,
  findPinners,
  findPrograms,
  findUsers,
  listFolder,
  readText,
  resolveLinks,
  usedBytes,
  watchFilesystem,
};
