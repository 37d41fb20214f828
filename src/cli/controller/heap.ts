import { totalmem } from 'node:os';

/** On a large machine V8 lets the young generation reach 192 MiB, and the old one four times what is live. */
export const HEAP_FLAGS = ['--max-semi-space-size=8', '--heap-growing-percent=50'];

/** The rest of a container's memory is for the young generation, buffers and code. */
const HEAP_SHARE = 0.75;

/** Node would stop at about half of a container's limit, and at 4 GiB. Without a limit it reports 0 or a huge number. */
function limitFlags(): string[] {
  const limit = process.constrainedMemory();
  return limit > 0 && limit <= totalmem() ? [`--max-old-space-size=${Math.floor((limit * HEAP_SHARE) / 2 ** 20)}`] : [];
}

/**
 * The heap is sized before any script runs, so the process is replaced, and keeps its id. A flag that the user gave,
 * or that an earlier start added, stands. Windows has no such call.
 */
export function sizeHeap(): void {
  const { execPath, execArgv, argv, env } = process;
  const given = [...execArgv, env.NODE_OPTIONS].join(' ').replaceAll('_', '-');
  const flags = [...HEAP_FLAGS, ...limitFlags()].filter((flag) => !given.includes(flag.slice(0, flag.indexOf('='))));
  if (flags.length > 0 && process.platform !== 'win32')
    process.execve?.(execPath, [execPath, ...flags, ...execArgv, ...argv.slice(1)], env);
}
