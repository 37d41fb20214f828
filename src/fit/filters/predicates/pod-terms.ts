/** What the rules between pods have in common. */
import type { PodAffinityTerm } from '../../../api/core.ts';
import { own } from '../../../api/meta.ts';
import { type LabelSelector, matchesSelector, type Requirement } from '../../../api/selectors.ts';
import type { PodShape } from '../../model/shape.ts';
import type { View } from '../filter.ts';
import { NO_DOMAIN, type TopologyKey } from '../topology-keys.ts';

export interface Term {
  readonly topologyKey: string;
  readonly selector: LabelSelector | undefined;
  /** The only namespaces that it reaches, unless it selects them by their labels. */
  readonly namespaces: readonly string[] | undefined;
  /** It counts its work. */
  covers(pod: PodShape, view: View): boolean;
}

type Keyed = Pick<PodAffinityTerm, 'labelSelector' | 'matchLabelKeys' | 'mismatchLabelKeys'>;

/** The selector with the pod's own values for `matchLabelKeys`. On a real pod the API server has put them in. */
export function selectorOf(
  { labelSelector, matchLabelKeys = [], mismatchLabelKeys = [] }: Keyed,
  pod: PodShape,
): LabelSelector | undefined {
  if (!labelSelector) return undefined;
  const { matchExpressions = [] } = labelSelector;
  const fold = (keys: readonly string[], operator: string): Requirement[] =>
    keys.flatMap((key) => {
      const value = own(pod.labels, key);
      const isThere = pod.podName !== undefined && names(labelSelector, key, operator);
      return value === undefined || isThere ? [] : { key, operator, values: [value] };
    });
  const more = [...fold(matchLabelKeys, 'In'), ...fold(mismatchLabelKeys, 'NotIn')];
  return { ...labelSelector, matchExpressions: [...matchExpressions, ...more] };
}

/** The Job controller gives each pod of an Indexed Job its own value, so no template has it. */
export const COMPLETION_INDEX = 'batch.kubernetes.io/job-completion-index';

/** The pod labels that a rule reads. */
export function keysOf({ labelSelector, matchLabelKeys = [], mismatchLabelKeys = [] }: Keyed): string[] {
  const { matchLabels, matchExpressions = [] } = labelSelector ?? {};
  return [
    ...Object.keys(matchLabels ?? {}),
    ...matchExpressions.map(({ key }) => key),
    ...matchLabelKeys,
    ...mismatchLabelKeys,
  ];
}

/** The pod's hard rules about other pods. */
export function rulesOf({ spec: { affinity, topologySpreadConstraints = [] } }: PodShape): Keyed[] {
  return [
    ...(affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []),
    ...(affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []),
    ...topologySpreadConstraints.filter(({ whenUnsatisfiable }) => whenUnsatisfiable === 'DoNotSchedule'),
  ];
}

/** Whether a template's rule means something else for each of its pods. Such a rule refutes nothing. */
export function isUnforeseeable(rule: Keyed, { podName, labels }: PodShape): boolean {
  return (
    podName === undefined && own(labels, COMPLETION_INDEX) === undefined && keysOf(rule).includes(COMPLETION_INDEX)
  );
}

type Kind = 'podAffinity' | 'podAntiAffinity';

const NONE: readonly Term[] = [];
const byShape = { podAffinity: new WeakMap<PodShape, Term[]>(), podAntiAffinity: new WeakMap<PodShape, Term[]>() };
/** A template and its pods share one list of terms, which mostly means the same for all of them. */
const byList = new WeakMap<PodAffinityTerm[], { readonly owner: string; readonly terms: Term[] }>();

export function termsOf(shape: PodShape, kind: Kind): readonly Term[] {
  const required = shape.spec.affinity?.[kind]?.requiredDuringSchedulingIgnoredDuringExecution;
  if (!required) return NONE;
  const owner = shape.podName === undefined ? `${shape.namespace} template` : shape.namespace;
  const shared = byList.get(required);
  const known = shared?.owner === owner ? shared.terms : byShape[kind].get(shape);
  if (known) return known;
  const terms = foreseeable(required, shape, kind).map((term) => compile(term, shape));
  byShape[kind].set(shape, terms);
  if (!required.some((term) => readsOwnLabels(term, shape))) byList.set(required, { owner, terms });
  return terms;
}

/** Whether what the term means depends on the labels of the pod that has it. */
function readsOwnLabels(term: Keyed, { podName }: PodShape): boolean {
  const { labelSelector, matchLabelKeys = [], mismatchLabelKeys = [] } = term;
  if (podName === undefined)
    return matchLabelKeys.length + mismatchLabelKeys.length > 0 || keysOf(term).includes(COMPLETION_INDEX);
  return (
    matchLabelKeys.some((key) => !names(labelSelector, key, 'In')) ||
    mismatchLabelKeys.some((key) => !names(labelSelector, key, 'NotIn'))
  );
}

function names(selector: LabelSelector | undefined, key: string, operator: string): boolean {
  return selector?.matchExpressions?.some((each) => each.key === key && each.operator === operator) ?? false;
}

/** Affinity terms must all be met by the same pods, so they stand or fall together. */
function foreseeable(terms: PodAffinityTerm[], owner: PodShape, kind: Kind): PodAffinityTerm[] {
  const known = terms.filter((term) => !isUnforeseeable(term, owner));
  return kind === 'podAffinity' && known.length < terms.length ? [] : known;
}

function compile(term: PodAffinityTerm, owner: PodShape): Term {
  const { topologyKey, namespaceSelector } = term;
  const selector = selectorOf(term, owner);
  const namespaces = term.namespaces?.length || namespaceSelector ? (term.namespaces ?? []) : [owner.namespace];
  const work = matchWork(selector) + (namespaces.length >> 2) + (namespaceSelector ? matchWork(namespaceSelector) : 0);
  return {
    topologyKey,
    selector,
    namespaces: namespaceSelector ? undefined : namespaces,
    covers({ namespace, labels }, view) {
      view.ledger.budget.count(work);
      return (
        matchesSelector(selector, labels) &&
        (namespaces.includes(namespace) ||
          matchesSelector(namespaceSelector, view.namespaces.get(namespace)?.metadata.labels))
      );
    },
  };
}

/** The work of matching one set of labels against the selector. */
export function matchWork(selector: LabelSelector | undefined): number {
  const matchExpressions = selector?.matchExpressions ?? [];
  const values = matchExpressions.reduce((sum, { values = [] }) => sum + values.length, 0);
  return 1 + Object.keys(selector?.matchLabels ?? {}).length + matchExpressions.length + (values >> 2);
}

/** How many pods of some sort there are in each domain of one key. */
export class DomainCounts {
  readonly key: TopologyKey;
  /** What is said of a node that is refused for these counts. */
  readonly causes: readonly string[];
  total = 0;
  #pods: Int32Array | undefined;

  constructor(key: TopologyKey, cause: string) {
    this.key = key;
    this.causes = [cause];
  }

  /** A node without the key is in no domain. */
  add(index: number, change: number): void {
    const domain = this.key.domainOf(index);
    if (domain === NO_DOMAIN) return;
    this.#pods ??= new Int32Array(this.key.size);
    this.#pods[domain] = (this.#pods[domain] as number) + change;
    this.total += change;
  }

  /** Whether the node's domain holds such a pod. */
  has(index: number): boolean {
    if (!this.#pods) return false;
    const domain = this.key.domainOf(index);
    return domain !== NO_DOMAIN && (this.#pods[domain] as number) > 0;
  }
}
