import type { Objection, Predicate } from '../model/verdict.ts';

/** The checker was never told of the pod, so no predicate ran. */
export class PodNotFoundError extends Error {
  override readonly name = 'PodNotFoundError';
  readonly pod: string;

  constructor(pod: string) {
    super(`pod ${pod} is not known`);
    this.pod = pod;
  }
}

/** The checker was never told of the node, so no predicate ran. */
export class NodeNotFoundError extends Error {
  override readonly name = 'NodeNotFoundError';
  readonly node: string;

  constructor(node: string) {
    super(`node ${node} is not known`);
    this.node = node;
  }
}

/** The first of kube-scheduler's filters to refuse the pod on the node. */
export class PredicateError extends Error implements Objection {
  override readonly name = 'PredicateError';
  readonly predicate: Predicate;
  readonly causes: readonly string[];

  constructor(pod: string, node: string, { predicate, causes }: Objection) {
    super(`pod ${pod} does not fit node ${node}: ${predicate}${causes.length > 0 ? ` (${causes.join(', ')})` : ''}`);
    this.predicate = predicate;
    this.causes = causes;
  }
}

export type FitError = PodNotFoundError | NodeNotFoundError | PredicateError;
