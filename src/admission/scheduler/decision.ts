import type { Avoidance } from '../headroom/stock-outs.ts';
import type { Wait } from '../queues/wait.ts';

export type Decision =
  | { readonly kind: 'admitted'; readonly workload: string }
  | { readonly kind: 'waits'; readonly workload: string; readonly wait: Wait }
  | { readonly kind: 'preempts'; readonly workload: string; readonly victims: readonly string[] }
  | { readonly kind: 'holds'; readonly workload: string; readonly nodes: readonly string[] }
  /** Room was given back because no pod came for it. */
  | { readonly kind: 'lapsed'; readonly workload: string; readonly slots: number }
  /** Its gang has not got its new nodes, so their sources are avoided for a while. */
  | { readonly kind: 'stockOut'; readonly workload: string; readonly stockOuts: readonly Avoidance[] }
  /** Judging the Workload threw. It keeps what it has, and the others carry on. */
  | { readonly kind: 'failed'; readonly workload: string; readonly error: unknown };

/** A step that decided nothing, after which there may be more to do. */
export const BUSY = Symbol('busy');

export type Step = Decision | typeof BUSY;
