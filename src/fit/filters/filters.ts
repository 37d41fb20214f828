import type { NodeInfo } from '../ledger/ledger.ts';
import type { PodShape } from '../model/shape.ts';
import { Pace, type Task } from '../model/task.ts';
import type { Objection } from '../model/verdict.ts';
import type { FilterFactory, NodeFilter, View } from './filter.ts';
import { AFTER_RESOURCES, BEFORE_RESOURCES } from './predicates/index.ts';
import { NodeResources } from './predicates/node-resources.ts';
import type { Site } from './sites.ts';

/** The work of making the filters of a pod that has no rules. */
const CREATE_WORK = 60;

/** Stands in for the calling of a factory. */
export type FilterMaker = (
  factory: FilterFactory,
  shape: PodShape,
  gang: readonly PodShape[],
) => NodeFilter | undefined;

/** Every filter for one pod shape. They are cheap to make, and resources can be asked about before `prepare`. */
export class Filters {
  readonly shape: PodShape;
  readonly site: Site;
  readonly resources: NodeResources;
  /** The filters besides site and resources that have something to check. For most pods there is none. */
  readonly rules: readonly NodeFilter[];
  /** The work of testing one node, besides what costly rules count for themselves. */
  readonly work: number;
  /** The ledger's, when they were made. */
  readonly nodesVersion: number;
  readonly #view: View;
  readonly #gang: readonly PodShape[];
  readonly #inOrder: readonly NodeFilter[];
  #settled: readonly NodeFilter[] | undefined;
  #isPrepared = false;

  /** `gang` has each shape of the gang once. */
  constructor(view: View, shape: PodShape, gang: readonly PodShape[], make?: FilterMaker) {
    const made = (factories: readonly FilterFactory[]): NodeFilter[] => {
      const filters: NodeFilter[] = [];
      for (const factory of factories) {
        const filter = make ? make(factory, shape, gang) : factory(shape, view, gang);
        if (filter) filters.push(filter);
      }
      return filters;
    };
    const before = made(BEFORE_RESOURCES);
    const after = made(AFTER_RESOURCES);
    this.shape = shape;
    this.site = view.sites.of(shape.spec);
    this.resources = new NodeResources(shape, view);
    this.rules = before.concat(after);
    this.work = this.resources.work + this.rules.length;
    this.nodesVersion = view.ledger.nodesVersion;
    this.#view = view;
    this.#gang = gang;
    this.#inOrder = [...before, this.resources, ...after];
    view.ledger.budget.count(CREATE_WORK * this.resources.work + gang.length);
  }

  /** Makes the rules ready for use, unless they are. */
  *prepare(): Task<void> {
    if (this.#isPrepared) return;
    for (const rule of this.rules) if (rule.prepare) yield* rule.prepare();
    this.#isPrepared = true;
  }

  /** The rules whose refusals stand in whatever order the gang is placed. */
  get settled(): readonly NodeFilter[] {
    this.#settled ??= this.rules.filter(
      (rule) => !rule.dependsOn || !this.#gang.some((other) => rule.dependsOn?.(other)),
    );
    return this.#settled;
  }

  /** Whether a node that lacks resources is charged to NodeResourcesFit, whatever the rules say. */
  get asksResourcesFirst(): boolean {
    return this.#inOrder[0] === this.resources;
  }

  /** How many of `most` pods a node of the site is sure to take one after another. With none, it refuses the next. */
  takes(node: NodeInfo, most: number): number {
    let pods = Math.min(most, this.resources.capacity(node.index));
    if (pods === 0) return 0;
    for (const rule of this.rules) if (rule.test(node)) return 0;
    if (pods > 1) for (const rule of this.rules) pods = Math.min(pods, rule.inARow?.(node) ?? pods);
    return pods;
  }

  dependsOn(shape: PodShape): boolean {
    return this.rules.some((rule) => rule.dependsOn?.(shape));
  }

  /** For a node of the site. */
  objection(node: NodeInfo): Objection | undefined {
    for (const filter of this.#inOrder) {
      const causes = filter.test(node);
      if (causes) return { predicate: filter.predicate, causes };
    }
    return undefined;
  }

  /** Of these nodes, those that have the resources for a pod and that no settled rule refuses, with their capacity. */
  *capacities(nodes: Int32Array): Task<Map<NodeInfo, number>> {
    const { ledger } = this.#view;
    const { settled, resources, work } = this;
    const pace = new Pace(ledger.budget);
    const capacity = new Map<NodeInfo, number>();
    for (let i = 0; i < nodes.length; i++) {
      const node = ledger.nodes[nodes[i] as number] as NodeInfo;
      const pods = resources.capacity(node.index);
      if (pods > 0 && settled.every((rule) => !rule.test(node))) capacity.set(node, pods);
      if (pace.after(pods > 0 ? work + 4 : 1)) yield;
    }
    return capacity;
  }
}
