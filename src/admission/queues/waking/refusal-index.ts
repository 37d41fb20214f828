import type { PodSpec } from '../../../api/core.ts';
import type { Amounts } from '../../../api/quantity.ts';
import type { LabelSelector } from '../../../api/selectors.ts';
import { termsOf } from '../../../fit/filters/predicates/pod-terms.ts';
import type { PodShape } from '../../../fit/model/shape.ts';
import { digestOf } from './digests.ts';
import type { NodeEvents } from './node-events.ts';
import type { QueueingHint } from './queueing-hint.ts';

/** Refusals that have a pod set of about one size, for the same nodes. */
export interface Bucket<T> {
  readonly key: string;
  /** One of the pods, for its node selector, node affinity and tolerations. */
  readonly spec: PodSpec;
  readonly isPreemptor: boolean;
  /** No member requests less. */
  readonly least: Amounts;
  readonly members: Set<T>;
}

/** Finds the refusals that an event may concern, without a look at the others. */
export class RefusalIndex<T> {
  readonly #buckets = new Map<string, Bucket<T>>();
  /** By a kind of event, such as the arrival of a pod with some label. */
  readonly #byTopic = new Map<string, Set<T>>();
  readonly #entries = new Map<T, { buckets: Bucket<T>[]; topics: string[] }>();

  /** The members that a pod can help by coming. */
  readonly attracted = new Set<T>();

  get buckets(): Bucket<T>[] {
    return [...this.#buckets.values()];
  }

  set(member: T, hints: readonly QueueingHint[], isPreemptor: boolean): void {
    this.delete(member);
    const buckets = hints.flatMap(({ gang }) => gang.shapes.map((shape) => this.#bucketFor(shape, isPreemptor)));
    const topics = hints.flatMap((hint) => this.#topicsOf(hint));
    for (const { members } of buckets) members.add(member);
    for (const topic of topics) this.#byTopic.set(topic, (this.#byTopic.get(topic) ?? new Set<T>()).add(member));
    if (hints.some(({ attracting }) => attracting.length > 0)) this.attracted.add(member);
    this.#entries.set(member, { buckets, topics });
  }

  delete(member: T): void {
    const { buckets = [], topics = [] } = this.#entries.get(member) ?? {};
    this.#entries.delete(member);
    this.attracted.delete(member);
    for (const { key, members } of buckets) if (members.delete(member) && members.size === 0) this.#buckets.delete(key);
    for (const topic of topics) {
      const members = this.#byTopic.get(topic);
      if (members?.delete(member) && members.size === 0) this.#byTopic.delete(topic);
    }
  }

  /** The members that the events may concern other than by the room on a node. One may come more than once. */
  concernedBy(events: NodeEvents): Iterable<T>[] {
    if (this.#byTopic.size === 0) return [];
    const topics = new Set<string>();
    if (events.storage) topics.add('volumes');
    if (events.namespaces) topics.add('namespaces');
    if (events.nodes.size > 0) topics.add('nodes');
    if (events.isAnyPod) topics.add('repelled').add('volumes');
    for (const [verb, pods] of [['came', events.came] as const, ['left', events.left] as const]) {
      for (const { labels } of pods) {
        topics.add(verb);
        for (const key in labels) topics.add(`${verb} ${key}=${labels[key]}`);
      }
    }
    for (const pod of events.left) {
      if (pod.spec.volumes?.length) topics.add('volumes');
      for (const { selector } of termsOf(pod, 'podAntiAffinity')) {
        const [label] = requiredLabels(selector);
        for (const topic of label === undefined ? ['repelled'] : ['repelled alike', `has ${label}`]) topics.add(topic);
      }
    }
    return [...topics].flatMap((topic) => this.#byTopic.get(topic) ?? []);
  }

  #topicsOf(hint: QueueingHint): string[] {
    const { attracting, avoiding, gang } = hint;
    const topics = [
      ...attracting.map((selector) => this.#topicFor('came', selector)),
      ...[...attracting, ...avoiding].map((selector) => this.#topicFor('left', selector)),
    ];
    if (hint.hasVolumes) topics.push('volumes');
    if (hint.selectsNamespaces) topics.push('namespaces');
    if (hint.spreads) topics.push('nodes');
    if (hint.mayBeRepelled || topics.length > 0) topics.push('repelled');
    // Only a gang with terms of its own stands for itself alone, so that its labels are those of every member.
    if (attracting.length + avoiding.length === 0) return hint.mayBeRepelled ? [...topics, 'repelled alike'] : topics;
    const labels = gang.shapes.flatMap((shape) => Object.entries(shape.labels));
    return [...topics, ...labels.map(([key, value]) => `has ${key}=${value}`)];
  }

  /** Of the labels that every selected pod has, the one that the fewest members wait for. */
  #topicFor(verb: string, selector: LabelSelector): string {
    const sizeOf = (topic: string): number => this.#byTopic.get(topic)?.size ?? 0;
    const topics = requiredLabels(selector).map((label) => `${verb} ${label}`);
    return topics.sort((a, b) => sizeOf(a) - sizeOf(b))[0] ?? verb;
  }

  #bucketFor({ spec, requests }: PodShape, isPreemptor: boolean): Bucket<T> {
    const sizes = [...requests].map(([resource, amount]) => `${resource} ${Math.floor(Math.log2(amount))}`);
    const { nodeName, nodeSelector, tolerations, affinity } = spec;
    const site = [nodeName, nodeSelector, tolerations, digestOf(affinity?.nodeAffinity)];
    const key = JSON.stringify([isPreemptor, sizes, site]);
    const bucket = this.#buckets.get(key) ?? {
      key,
      spec,
      isPreemptor,
      least: new Map(requests),
      members: new Set<T>(),
    };
    this.#buckets.set(key, bucket);
    for (const [resource, amount] of requests)
      bucket.least.set(resource, Math.min(amount, bucket.least.get(resource) as number));
    return bucket;
  }
}

/** The labels, as `key=value`, that every pod has which the selector matches. */
function requiredLabels(selector: LabelSelector | undefined): string[] {
  const exact = selector?.matchExpressions?.filter(({ operator, values }) => operator === 'In' && values?.length === 1);
  return [
    ...(exact ?? []).map(({ key, values }) => `${key}=${values?.[0]}`),
    ...Object.entries(selector?.matchLabels ?? {}).map(([key, value]) => `${key}=${value}`),
  ];
}
