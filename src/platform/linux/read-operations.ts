import { hostname } from 'node:os';
import { fileStatus, filesystemSpace, listFolder, readText, resolveLinks, usedBytes } from './files.ts';
import { findPinners, findUsers, findWaiters } from './holders.ts';
import { watchFilesystem } from './inotify.ts';
import { findRenamedKubelets, isKubeletProgram, searchForKubeletRoots } from './kubelets.ts';
import { findLoopDevices } from './loops.ts';
import { findHiddenNetworks, findLiveAddresses, findPluginCalls } from './networks.ts';
import { findPodProcesses } from './pod-processes.ts';
import { describeProcess, findPrograms, processState } from './processes.ts';
import { surveyKubeletTree } from './tree-walk.ts';

/** What a worker can be asked that changes nothing. A first argument that is a path is the one that may block. */
export const readOperations = {
  fileStatus,
  filesystemSpace,
  findHiddenNetworks,
  findLiveAddresses,
  findLoopDevices,
  findPinners,
  findPluginCalls,
  findPodProcesses,
  findPrograms,
  findRenamedKubelets,
  findUsers,
  hostname,
  isKubeletProgram,
  listFolder,
  readText,
  resolveLinks,
  searchForKubeletRoots,
  surveyKubeletTree,
  usedBytes,
  watchFilesystem,
  describeProcess,
  findWaiters,
  processState,
};
