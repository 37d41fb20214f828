import type { PodSpec } from '../../api/core.ts';
import type { View } from '../filters/filter.ts';
import type { FilterMaker } from '../filters/filters.ts';
import { makeProbes, type Probe, probeFor, soleAlike } from '../filters/probe.ts';
import type { Budget } from '../model/budget.ts';
import type { PodSetRequest } from '../model/shape.ts';
import { inSlices, type Outcome, type Task } from '../model/task.ts';

/** The work of starting a task and of making its draft. */
const TASK_WORK = 300;

/** One question about a gang. Its probes serve one draft only, so it must not be asked twice. */
export class Question {
  readonly view: View;
  /** Set for a gang of one pod set, which can often be answered for without a task. */
  readonly sole: Probe | undefined;
  readonly #gang: readonly PodSetRequest[];
  readonly #make: FilterMaker | undefined;

  constructor(view: View, gang: readonly PodSetRequest[], make?: FilterMaker) {
    this.view = view;
    this.sole = gang.length === 1 ? probeFor(view, gang[0] as PodSetRequest, make) : undefined;
    this.#gang = gang;
    this.#make = make;
  }

  /** Set if the pods are alike and independent of each other, so that counting answers for them. */
  get alike(): Probe | undefined {
    return this.sole && soleAlike([this.sole]);
  }

  /** Answers it as a step of the present decision. */
  ask<T>(what: string, answer: (probes: readonly Probe[]) => Task<T>): Outcome<T> {
    const { view } = this;
    view.ledger.budget.count(TASK_WORK);
    const where = this.#make ? 'displacing' : view.emptied ? 'emptied' : 'now';
    return inSlices(view.ledger.budget, `${what} ${where} ${identityOf(view, this.#gang)}`, () => this.task(answer));
  }

  *task<T>(answer: (probes: readonly Probe[]) => Task<T>): Task<T> {
    return yield* answer(this.sole ? [this.sole] : yield* makeProbes(this.view, this.#gang, this.#make));
  }
}

/** Tells gangs apart by their content, since each slice makes the objects anew. */
export function identityOf({ ledger }: View, gang: readonly PodSetRequest[]): number {
  let hash = gang.length;
  for (const { name, count, shape, topology, within } of gang) {
    const text = JSON.stringify([name, count, shape.labels, topology, within?.values]);
    hash = hashOf(text, hash ^ specHashOf(shape.spec, ledger.budget));
    ledger.budget.count(40 + (text.length >> 2));
  }
  return hash;
}

const specHashes = new WeakMap<PodSpec, number>();

function specHashOf(spec: PodSpec, budget: Budget): number {
  let hash = specHashes.get(spec);
  if (hash === undefined) {
    const text = JSON.stringify(spec);
    budget.count(text.length >> 1);
    hash = hashOf(text, 0);
    specHashes.set(spec, hash);
  }
  return hash;
}

/** FNV-1a. */
export function hashOf(text: string, seed: number): number {
  let hash = seed ^ 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash;
}
