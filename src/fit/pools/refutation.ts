import type { Taint } from '../../api/core.ts';
import { formatAmount } from '../../api/quantity.ts';

/** Why a NodePool cannot launch a node for a pod. Amounts are millicores for `cpu`, whole units for the rest. */
export type PoolRefutation =
  | { kind: 'static' }
  | { kind: 'deleting' }
  | { kind: 'not-ready'; reason?: string | undefined }
  /** Karpenter ignores a pod for either of these, whatever the pool. */
  | { kind: 'restricted-key'; key: string }
  | { kind: 'names-node'; field: 'matchFields' | 'nodeName' }
  /** No node at all could match: the pod contradicts itself on `key`, or its term is empty or malformed. */
  | { kind: 'unsatisfiable'; key?: string }
  | { kind: 'taint'; taint: Taint }
  | { kind: 'no-overlap'; key: string; pool: string; pod: string }
  | { kind: 'undefined-key'; key: string }
  | { kind: 'min-values'; key: string; needed: number; remaining: number }
  /** `needed` is what one pod takes. Only this cause passes as nodes are removed. */
  | { kind: 'limit'; resource: string; limit: number; used: number; needed: number };

const MAX_TEXT = 100;

/** One line of at most 600 characters. */
export function describePoolRefutation(poolName: string, cause: PoolRefutation): string {
  return `NodePool ${shown(poolName)}: ${describeCause(cause)}`;
}

function describeCause(cause: PoolRefutation): string {
  switch (cause.kind) {
    case 'static':
      return 'it is static (spec.replicas) and launches no nodes for pods';
    case 'deleting':
      return 'it is being deleted';
    case 'not-ready':
      return cause.reason ? `it is not ready (${shown(cause.reason)})` : 'it is not ready';
    case 'restricted-key':
      return `Karpenter ignores pods that select on ${shown(cause.key)}`;
    case 'names-node':
      return `Karpenter ignores pods that use ${cause.field}`;
    case 'unsatisfiable':
      return cause.key === undefined
        ? "the pod's required node affinity matches no node"
        : `the pod's own requirements on ${shown(cause.key)} contradict each other`;
    case 'taint': {
      const { key, value, effect } = cause.taint;
      return `the pod does not tolerate the taint ${shown(key)}${value ? `=${shown(value)}` : ''}:${shown(effect)}`;
    }
    case 'no-overlap':
      return `it requires ${shown(cause.key)} ${shown(cause.pool)}, but the pod needs ${shown(cause.pod)}`;
    case 'undefined-key':
      return `the pod needs the label ${shown(cause.key)}, which the pool does not define`;
    case 'min-values': {
      const values = cause.needed === 1 ? '1 value' : `${cause.needed} values`;
      return `${shown(cause.key)} needs at least ${values} (minValues), but the pod leaves ${cause.remaining}`;
    }
    case 'limit': {
      const [limit, used, needed] = [cause.limit, cause.used, cause.needed].map((n) => formatAmount(cause.resource, n));
      const need = cause.needed > 0 && cause.resource !== 'nodes' ? `, and each pod needs ${needed}` : '';
      return `${shown(cause.resource)} is limited to ${limit}, with ${used} in use${need}`;
    }
  }
}

/** Names and label values are ASCII when valid, so nothing else reaches a terminal. */
function shown(text: string): string {
  const whole = String(text);
  const clipped = whole.length > MAX_TEXT ? `${whole.slice(0, MAX_TEXT - 3)}...` : whole;
  return clipped.replace(/[^ -~]/g, '?');
}
