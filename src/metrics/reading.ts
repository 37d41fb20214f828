/** All that the gauges of one scrape show. Whatever takes longer the more Workloads there are is read in slices. */
import type { Core } from '../admission/index.ts';
import type { Workload } from '../api/kueue/index.ts';
import type { Amounts } from '../api/quantity.ts';
import { is, localQueueKey } from '../api/workload-state.ts';
import { TimeSlice } from '../kube/pacing.ts';
import type { NodeRefusals, Steps } from '../reports/view/backlog.ts';
import type { AutoscalerStatusView, FlavorHeadroom, SourceView } from '../reports/view/headroom.ts';
import { type View, viewOf } from '../reports/view/index.ts';
import type { QueuesView } from '../reports/view/queues.ts';
import { isMeasured, type Source } from './source.ts';

/** It has only the queues that have series. */
export interface Reading extends QueuesView {
  /** By ClusterQueue. It is empty unless a gauge shows it. */
  readonly requests: ReadonlyMap<string, Amounts>;
  readonly nodeRefusals: ReadonlyMap<string, readonly NodeRefusals[]>;
  /** By LocalQueue, how many finished Workloads still exist. */
  readonly finished: ReadonlyMap<string, number>;
  readonly sources: readonly SourceView[];
  /** By flavor. It is empty without an autoscaler. */
  readonly headroom: ReadonlyMap<string, FlavorHeadroom>;
  readonly autoscalerStatus: AutoscalerStatusView | undefined;
}

export async function read(source: Source): Promise<Reading> {
  const slice = new TimeSlice();
  const steps = stepsOf(source);
  for (let step = steps.next(); ; step = steps.next()) {
    if (step.done) return step.value;
    if (slice.spent) await slice.next();
  }
}

function* stepsOf({ core, workloads }: Source): Steps<Reading> {
  const view = viewOf(core, Date.now());
  const all = view.queues();
  const clusterQueues = all.clusterQueues.filter(({ object }) => object);
  const localQueues = all.localQueues.filter(({ key }) => isMeasured(core, key));
  const requests = new Map<string, Amounts>();
  const nodeRefusals = new Map<string, NodeRefusals[]>();
  for (const { name } of clusterQueues) {
    if (core.policy.config.metrics.enableClusterQueueResources) requests.set(name, yield* view.requests(name));
    nodeRefusals.set(name, yield* view.nodeRefusals(name));
  }
  const finished = yield* finishedAmong([...workloads.values()]);
  const autoscalers = yield* autoscalersIn(view, core);
  return { clusterQueues, localQueues, cohorts: all.cohorts, requests, nodeRefusals, finished, ...autoscalers };
}

function* autoscalersIn(
  view: View,
  { catalog }: Core,
): Steps<Pick<Reading, 'sources' | 'headroom' | 'autoscalerStatus'>> {
  const all = yield* view.headroom();
  const sources = all.sources();
  const headroom = new Map<string, FlavorHeadroom>();
  for (const [name, flavor] of sources.length > 0 ? [...catalog.flavors] : []) {
    headroom.set(name, all.of(flavor) as FlavorHeadroom);
    yield;
  }
  return { sources, headroom, autoscalerStatus: view.autoscalerStatus() };
}

function* finishedAmong(workloads: readonly Workload[]): Steps<Map<string, number>> {
  const counts = new Map<string, number>();
  for (const workload of workloads) {
    const key = is(workload, 'Finished') && localQueueKey(workload);
    if (key) counts.set(key, (counts.get(key) ?? 0) + 1);
    yield;
  }
  return counts;
}
