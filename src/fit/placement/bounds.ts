/** Conditions that every placement meets. They take a count, and no search. */
import type { View } from '../filters/filter.ts';
import type { Probe } from '../filters/probe.ts';
import { Pace, type Task } from '../model/task.ts';
import type { OpenSet } from './open-set.ts';
import { addsUp } from './packing.ts';

/** Whether a pod set, or all of them together, ask for more than their nodes have free. No rule need be prepared. */
export function* lacksResources(view: View, probes: readonly Probe[]): Task<boolean> {
  const pace = new Pace(view.ledger.budget);
  const asked = new Map<string, number>();
  for (const probe of probes) {
    if (!addsUp(probe)) return true;
    const { shape, count } = probe.request;
    for (const [resource, amount] of shape.requests) asked.set(resource, (asked.get(resource) ?? 0) + count * amount);
    if (pace.after(3 * shape.requests.size)) yield;
  }
  if (probes.length < 2) return false;
  // A node of several sites is counted for each, which only weakens the bound.
  const sites = new Set(probes.map(({ filters }) => filters.site.eligible));
  for (const [resource, amount] of asked) {
    const column = view.room.column(resource);
    let missing = amount;
    for (const nodes of sites) {
      let i = 0;
      for (; i < nodes.length && missing > 0; i++) missing -= Math.max(0, column?.[nodes[i] as number] ?? 0);
      if (pace.after(1 + (i >> 2))) yield;
    }
    if (missing > 0) return true;
  }
  return false;
}

/** Whether the sets together ask for more than their candidates have, in all or in pieces of some size. */
export function* exceedsRoom(view: View, sets: readonly OpenSet[]): Task<boolean> {
  const pace = new Pace(view.ledger.budget);
  for (const resource of new Set(sets.flatMap(({ probe }) => [...probe.request.shape.requests.keys()]))) {
    const column = view.room.column(resource);
    const bySize = Map.groupBy(sets, ({ probe }) => probe.request.shape.requests.get(resource) ?? 0);
    const sizes = [...bySize.keys()].filter((size) => size > 0).sort((a, b) => b - a);
    const isCandidate = new Uint8Array(view.ledger.nodes.length);
    /** What the candidates have free, and what the pods ask for, of the sizes so far. */
    const free: number[] = [];
    const asked: { size: number; count: number }[] = [];
    const exceeds = (worth: (amount: number) => number): boolean =>
      asked.reduce((sum, { size, count }) => sum + count * worth(size), 0) >
      free.reduce((sum, amount) => sum + worth(amount), 0);
    for (const size of sizes) {
      for (const { probe, candidates } of bySize.get(size) ?? []) {
        asked.push({ size, count: probe.request.count });
        for (let position = 0; position < candidates.length; position++) {
          const index = candidates[position] as number;
          if (!isCandidate[index]) free.push(column?.[index] ?? 0);
          isCandidate[index] = 1;
        }
        if (pace.after(5 + (candidates.length >> 2))) yield;
      }
      // Pods that ask for this size or more must each find a piece of it.
      if (exceeds((amount) => Math.floor(amount / size))) return true;
      if (pace.after(free.length + asked.length)) yield;
    }
    if (exceeds((amount) => amount)) return true;
  }
  return false;
}
