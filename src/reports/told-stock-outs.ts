/** Only the leader remembers stock-outs. A command learns of them from the status of the Workloads that they keep waiting. */

import { attemptFor } from '../admission/flavors/assessment.ts';
import { type Avoidance, kindOf } from '../admission/headroom/stock-outs.ts';
import type { WorkloadInfo } from '../admission/queues/workload-info.ts';
import { gangOf } from '../admission/requests/pod-set-fits.ts';
import type { State } from '../admission/state/state.ts';
import type { Workload } from '../api/kueue/index.ts';
import { stockOutsIn, type ToldStockOut } from '../api/phrases.ts';
import { conditionOf } from '../api/workload-state.ts';
import { reasonOf } from './status/summary.ts';

/** Adds them to those that the core knows. */
export function learnStockOuts(state: State, now: number): void {
  const { sources, stockOuts } = state.scaleUps;
  if (sources.all.length === 0) return;
  const told = new Map<string, Avoidance>();
  for (const info of state.workloads.values()) {
    for (const stockOut of stockOutsIn(reasonOf(info.workload) ?? '')) {
      for (const avoidance of avoidancesOf(state, info, stockOut, now)) {
        const { source, kind, requests, until } = avoidance;
        told.set(JSON.stringify([source, kind, [...requests], until]), avoidance);
      }
    }
  }
  const { confirmed, suspected } = stockOuts.memory;
  stockOuts.restore({ confirmed: [...confirmed, ...told.values()], suspected });
}

export function isAvoiding(workload: Workload, now: number): boolean {
  return stockOutsIn(reasonOf(workload) ?? '').some(({ until = '' }) => now < Date.parse(until));
}

/** A status does not say which other pods are concerned. A lack of stock mostly concerns all sizes. */
function avoidancesOf(state: State, info: WorkloadInfo, told: ToldStockOut, now: number): Avoidance[] {
  const { eqClass, localQueue, workload } = info;
  const { source, message, cause } = told;
  const attempt = eqClass && localQueue.queue && attemptFor(state, localQueue.queue, eqClass, now);
  if (!attempt || !('info' in attempt)) return [];
  const flavors = told.flavors.flatMap((name) => state.catalog.flavors.get(name) ?? []);
  const named = attempt.podSets.filter(({ name }) => cause.includes(`pod set ${JSON.stringify(name)}`));
  const choices = named.map((resources) => ({ resources, flavors }));
  const gang = gangOf(state, workload, attempt.queue.name, choices);
  const isPassing = conditionOf(workload, 'NodesFit')?.reason !== 'Never';
  return ('conflict' in gang ? [] : gang).map((set) => ({
    ...{ source, message, isPassing, flavors: told.flavors, kind: kindOf(set), requests: set.shape.requests },
    ...{ isForAnySize: isPassing, namespace: undefined, refusals: 1, until: Date.parse(told.until ?? '') || now },
  }));
}
