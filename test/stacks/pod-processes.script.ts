// Prints the containers that /proc shows.
import { findPodProcesses } from '../../src/platform/linux/pod-processes.ts';

console.log(JSON.stringify(findPodProcesses().containers));
