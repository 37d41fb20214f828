/**
 * What a change of queues, cohorts or flavors would do at once. `berth explain -f -o json` prints this as `change`, so
 * fields may be added but never changed. Whatever would happen without the change too is left out.
 */
import type { Core, Snapshot } from '../../admission/index.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { holdsQuota, is } from '../../api/workload-state.ts';
import { Simulation, type SimulationOptions } from '../../sim/simulation.ts';
import type { Access } from '../access.ts';
import { type JobRef, jobOf } from '../job-ref.ts';
import { evictionsOf } from '../status/evictions.ts';
import { viewOf } from '../view/index.ts';
import { WorkloadExplainer } from './workload-explainer.ts';

export interface AffectedJob {
  readonly job: JobRef;
  readonly workload: string;
  readonly clusterQueue: string | undefined;
  readonly why?: string | undefined;
  /** The preemptor. */
  readonly by?: JobRef | undefined;
}

export interface QueueChange {
  /** They would get quota. */
  readonly starts: readonly AffectedJob[];
  /** Also those that a stopped queue would evict. */
  readonly preempted: readonly AffectedJob[];
  /** They are about to start, and would not. */
  readonly delayed: readonly AffectedJob[];
  /** They could not start any more, until they or the cluster were changed. */
  readonly never: readonly AffectedJob[];
  /** They cannot start as things are, and would then merely wait. */
  readonly possible: readonly AffectedJob[];
  /** The ClusterQueues that would stop admitting. */
  readonly inactive: readonly { readonly clusterQueue: string; readonly why: string }[];
}

type Options = Omit<SimulationOptions, 'runTimeOf'>;

interface Outcome extends AffectedJob {
  readonly state: 'runs' | 'waits' | 'never';
  /** A stopped or inactive queue hides whether its jobs could ever start. */
  readonly isQueued: boolean;
  readonly eviction: Pick<AffectedJob, 'why' | 'by'> | undefined;
}

/** `core` is the changed cluster, once all that follows at once has happened. The user must see the whole cluster. */
export function queueChangeOf(
  before: Snapshot,
  after: Snapshot,
  access: Access,
  options: Options,
): { change: QueueChange; core: Core } {
  const [earlier, later] = [settle(before, access, options), settle(after, access, options)];
  const those = (isAffected: (now: Outcome, was: Outcome | undefined) => boolean, evicted = false): AffectedJob[] =>
    [...later.outcomes]
      .filter(([key, outcome]) => isAffected(outcome, earlier.outcomes.get(key)))
      .map(([, { state: _, isQueued: __, eviction, ...job }]) => ({ ...job, ...(evicted && eviction) }));
  const inactive = [...later.inactivities]
    .filter(([name]) => !earlier.inactivities.has(name))
    .map(([clusterQueue, why]) => ({ clusterQueue, why }));
  const change: QueueChange = {
    starts: those(({ state }, was) => state === 'runs' && was?.state !== 'runs' && !was?.eviction),
    preempted: those(({ eviction }, was) => eviction !== undefined && !was?.eviction, true),
    delayed: those(({ state, eviction }, was) => state === 'waits' && !eviction && was?.state === 'runs'),
    never: those(({ state }, was) => state === 'never' && was?.state !== 'never'),
    possible: those(({ state, isQueued }, was) => state === 'waits' && isQueued && was?.state === 'never'),
    inactive,
  };
  return { change, core: later.core };
}

/** Lets all happen that takes no time. No job ends. */
function settle(
  snapshot: Snapshot,
  access: Access,
  options: Options,
): { core: Core; outcomes: Map<string, Outcome>; inactivities: Map<string, string> } {
  const simulation = new Simulation(snapshot, { ...options, runTimeOf: () => Infinity });
  const { core, workloads } = simulation;
  const evicted = new Map<string, Workload>();
  for (const transition of simulation.run(options.now))
    if (transition?.kind === 'Evicted') evicted.set(transition.workload, transition.object);
  const byUid = new Map(workloads.values().map((workload) => [workload.metadata.uid, workload]));
  // What a status says is from before the change, so it cannot overrule the judgement.
  const explainer = new WorkloadExplainer(core, { ...access, assumesSettings: false }, [], options.now);
  const outcomeOf = (key: string, workload: Workload): Outcome => {
    const victim = evicted.get(key);
    const eviction = victim && evictionsOf(victim, byUid).at(-1);
    const waiting = holdsQuota(workload) && !is(workload, 'Evicted') ? undefined : explainer.explain(workload);
    const isNever = waiting?.outlook === 'Never';
    return {
      job: jobOf(workload),
      workload: workload.metadata.name,
      clusterQueue: waiting?.clusterQueue ?? workload.status?.admission?.clusterQueue,
      state: !waiting ? 'runs' : isNever ? 'never' : 'waits',
      isQueued: core.factsOf(key).isQueued === true,
      why: isNever ? (core.factsOf(key).wait?.message ?? waiting.summary) : undefined,
      eviction: victim && { why: eviction?.why, by: eviction?.by },
    };
  };
  const open = [...workloads].filter(([, workload]) => !is(workload, 'Finished')).sort(([a], [b]) => (a < b ? -1 : 1));
  const queues = viewOf(core, options.now).queues().clusterQueues;
  return {
    core,
    outcomes: new Map(open.map(([key, workload]) => [key, outcomeOf(key, workload)])),
    inactivities: new Map(
      queues.flatMap(({ name, object, inactivity }) => (object && inactivity ? [[name, inactivity.message]] : [])),
    ),
  };
}
