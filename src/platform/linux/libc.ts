// System calls that Node lacks.
import { createRequire } from 'node:module';
import { getSystemErrorName } from 'node:util';
import { codeOf, messageOf } from '../../core/errors.ts';
import { pathToBytes } from '../../core/path-bytes.ts';
import type * as Koffi from 'koffi';

type Argument = number | string | Uint8Array | BigUint64Array;

const flock = libcCall('flock', 'int flock(int fd, int operation)');
const LOCK_EX = 2;
const LOCK_NB = 4;
const NUMBERS = {
  getdents64: { x64: 217, arm64: 61, riscv64: 61, loong64: 61, ppc64: 202, s390x: 220, arm: 217, ia32: 220 },
  ioprio_set: { x64: 251, arm64: 30, riscv64: 30, loong64: 30, ppc64: 273, s390x: 282, arm: 314, ia32: 289 },
};

let library: { koffi: typeof Koffi; handle: Koffi.LibraryHandle } | undefined;

/** koffi is native and optional, so it is loaded at the first call that needs it. */
function load(): NonNullable<typeof library> {
  try {
    const koffi = createRequire(import.meta.url)('koffi') as typeof Koffi;
    return { koffi, handle: koffi.load(null) };
  } catch (error) {
    const [cause] = messageOf(error).split('\n');
    const failure = new Error(
      `the koffi package is needed for this and did not load (${String(cause)}); install bilge with its optional dependencies`,
      { cause: error },
    );
    throw Object.assign(failure, { code: 'NO_KOFFI' });
  }
}

/** Binds a C function that returns -1 and sets errno. It throws as Node's own calls do. Strings are paths. */
export function libcCall(name: string, prototype: string): (...values: Argument[]) => number {
  let bound: ReturnType<Koffi.LibraryHandle['func']> | undefined;
  return (...values) => {
    library ??= load();
    bound ??= library.handle.func(prototype);
    for (;;) {
      const result = Number(
        bound(...values.map((value) => (typeof value === 'string' ? pathToBytes(`${value}\0`) : value))),
      );
      if (result !== -1) return result;
      const error = lastError(name);
      if (error.code !== 'EINTR') throw error;
    }
  };
}

/** For a call that is made millions of times: it takes numbers and `addressOf` alone, and after -1 there is `lastError`. */
export function bareCall(prototype: string): (...values: number[]) => number {
  return (library ??= load()).handle.func(prototype) as (...values: number[]) => number;
}

export function lastError(name: string): Error & { code: string } {
  const code = getSystemErrorName(-(library ??= load()).koffi.errno());
  return Object.assign(new Error(`${name} failed with ${code}`), { code });
}

/** It holds for as long as the buffer lives. */
export function addressOf(buffer: ArrayBuffer): number {
  return Number((library ??= load()).koffi.address(buffer));
}

/** The number of a call that not every libc wraps, and that is older than Linux's common numbering. */
export function callNumber(name: keyof typeof NUMBERS): number {
  const number = (NUMBERS[name] as Partial<Record<string, number>>)[process.arch];
  if (number === undefined) throw new Error(`bilge does not know how to call ${name} on ${process.arch}`);
  return number;
}

/** False when another has it. It lasts until the descriptor is closed. */
export function tryLock(descriptor: number): boolean {
  try {
    flock(descriptor, LOCK_EX | LOCK_NB);
    return true;
  } catch (error) {
    if (codeOf(error) === 'EAGAIN') return false;
    throw error;
  }
}
