/** Explains jobs against one reading of the cluster. */
import { PODS, type Pod } from '../../api/core.ts';
import { MANAGED, PRIORITY_CLASS } from '../../api/keys.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { type KubeObject, keyOf } from '../../api/meta.ts';
import { is, isActive } from '../../api/workload-state.ts';
import { groupNameOf } from '../../jobs/pods/pod.ts';
import { Estimator, type Timing } from '../../reports/explain/estimator.ts';
import { WorkloadExplainer } from '../../reports/explain/workload-explainer.ts';
import type { Explanation, PastEviction, Summary } from '../../reports/explanation.ts';
import type { JobRef } from '../../reports/job-ref.ts';
import { evictionsOf } from '../../reports/status/evictions.ts';
import { outcomeOf } from '../../reports/status/outcome.ts';
import { isSettled } from '../../reports/status/summary.ts';
import { policyOf } from '../cluster/policy.ts';
import { type ClusterReading, readCluster } from '../cluster/reading.ts';
import type { Session } from '../cluster/session.ts';
import type { Subject } from '../cluster/subject.ts';
import { Failure } from '../failure.ts';
import { Drafter, type Drafts, inCluster } from './drafts.ts';
import type { Manifest } from './manifests.ts';
import { jobsWithoutWorkload, whyNoWorkload } from './without-workload.ts';

export class JobExplainer {
  readonly #session: Session;
  readonly #reading: ClusterReading;
  readonly #workloads: WorkloadExplainer;
  readonly #estimator: Estimator;
  readonly #drafter: Drafter;
  /** The keys under which the Workloads of jobs that are yet to be submitted stand in the core. */
  readonly #draftKeys = new WeakMap<Explanation, string>();
  readonly #byUid: ReadonlyMap<string | undefined, Workload>;

  private constructor(session: Session, seen: ClusterReading, timing: Timing) {
    const now = Date.now();
    this.#session = session;
    this.#reading = seen;
    this.#estimator = new Estimator(seen.core, seen.access, seen.caches.workloads.values(), timing, now);
    this.#workloads = new WorkloadExplainer(
      seen.core,
      seen.access,
      [...seen.caches.workloadPriorityClasses.values()],
      now,
      this.#estimator.endOf,
    );
    this.#byUid = new Map([...seen.caches.workloads.values()].map((workload) => [workload.metadata.uid, workload]));
    this.#drafter = new Drafter(inCluster(session, seen));
  }

  /** `suppose` gives the cluster to judge by, in place of the one that was read. */
  static async of(
    session: Session,
    suppose = async (seen: ClusterReading, _: Timing): Promise<ClusterReading> => seen,
  ): Promise<JobExplainer> {
    const policy = await policyOf(session);
    if (policy.isKueues && policy.fit === 'enforce')
      session.notes.add('This is what Berth would do. Kueue, which runs here, goes by quota: see --fit advise');
    const seen = await readCluster(session, policy, true);
    // Without the queues, nothing is judged that the settings bear on.
    if (policy.assumedBecause && seen.access.queues)
      session.notes.add(`Judged by the default settings, as ${policy.assumedBecause}; give it with --config FILE`);
    return new JobExplainer(session, await suppose(seen, policy), policy);
  }

  /** Every job that has neither ended nor got all that it needs: those with a Workload, the oldest first, and then the rest. */
  async waiting(namespace: string | undefined): Promise<Explanation[]> {
    const age = ({ metadata }: Workload): string => `${metadata.creationTimestamp} ${keyOf(metadata)}`;
    const isWaiting = (it: Workload): boolean => !is(it, 'Finished') && !isSettled(it);
    const workloads = [...this.#reading.caches.workloads.values()];
    const explanations = workloads
      .filter(
        (workload) => isWaiting(workload) && (namespace ?? workload.metadata.namespace) === workload.metadata.namespace,
      )
      .sort((a, b) => (age(a) < age(b) ? -1 : 1))
      .map((workload) => this.#withPast(this.#workloads.explain(workload), workload))
      .filter(({ outlook }) => outlook !== 'Admitted');
    const scope = this.#reading.access.workloads ? namespace : this.#session.namespace;
    for (const late of await jobsWithoutWorkload(this.#session, scope, workloads))
      explanations.push(...(await this.subject(late)).filter(({ workload }) => !workload));
    return explanations;
  }

  async subject({ resource, job, object, queued, workloadsAmong }: Subject): Promise<Explanation[]> {
    const workloads = await workloadsAmong(this.#reading.caches.workloads.values());
    const outcome = outcomeOf(resource, object);
    if (outcome) return [this.#withPast({ job, workload: workloads[0]?.metadata.name, ...outcome }, workloads[0])];
    this.#noteMissingClass(queued.object, workloads[0]);
    if (workloads.length > 0)
      return workloads.map((workload) => this.#withPast({ ...this.#workloads.explain(workload), job }, workload));
    if (this.#session.unseen.has('workloads'))
      return [{ job, outlook: 'Unknown', summary: 'cannot be explained without the right to list Workloads' }];
    const drafts = await this.#drafter.draft(
      queued.resource,
      await this.#groupOf(queued.object, queued.resource === PODS),
    );
    if (!Array.isArray(drafts)) return [{ job, ...drafts }];
    const [draft] = drafts as [Workload];
    const objection = isPrebuilt(draft) ? this.#workloads.explain(draft) : this.#workloads.objection(draft);
    if (objection?.outlook === 'Never') return [{ ...objection, job }];
    return [{ job, ...(await whyNoWorkload(this.#session, queued.object, this.#reading.access.priorities)) }];
  }

  /** In the order given, each as if those before it had been submitted. */
  async manifests(manifests: readonly Manifest[]): Promise<Explanation[]> {
    const together = Map.groupBy(manifests, (manifest) => {
      const group = manifest.resource === PODS && !manifest.refusal ? groupNameOf(manifest.object as Pod) : undefined;
      return group === undefined ? manifest : keyOf({ namespace: manifest.job.namespace, name: group });
    });
    const explanations: Explanation[] = [];
    for (const members of together.values()) {
      const { resource, job, refusal } = members[0] as Manifest;
      const refused: Summary = { outlook: 'Never', summary: 'would be refused', details: [refusal ?? ''] };
      const drafts = refusal
        ? refused
        : await this.#drafter.draft(
            resource,
            members.map(({ object }) => object),
          );
      explanations.push(...this.#submit(job, drafts));
    }
    return explanations;
  }

  /** Adds when each job should start. Call it last: the forecast takes in every job that has been tried. */
  withEstimates(items: readonly Explanation[]): Explanation[] {
    const keyFor = (item: Explanation): string =>
      this.#draftKeys.get(item) ?? keyOf({ namespace: item.job.namespace, name: item.workload ?? '' });
    const starts = this.#estimator.startsOf(new Map(items.map((item) => [keyFor(item), item.outlook])));
    return items.map((item) => ({ ...item, ...starts.get(keyFor(item)) }));
  }

  #noteMissingClass({ metadata }: KubeObject, workload: Workload | undefined): void {
    const { caches, access } = this.#reading;
    const name = metadata.labels?.[PRIORITY_CLASS];
    if (!workload || !name || !access.priorities || caches.workloadPriorityClasses.get(name)) return;
    const priority = workload.spec.priority ?? 0;
    this.#session.notes.add(
      `WorkloadPriorityClass ${name} doesn't exist, so ${metadata.name} keeps priority ${priority}`,
    );
  }

  /** An eviction that is the present reason is not told twice. */
  #withPast(explanation: Explanation, workload: Workload | undefined): Explanation {
    if (!workload) return explanation;
    const isTold = ({ kind, why }: PastEviction): boolean =>
      kind === 'Evicted' && (!isActive(workload) || explanation.details?.includes(why) === true);
    const evictions = evictionsOf(workload, this.#byUid).filter((eviction) => !isTold(eviction));
    return evictions.length > 0 ? { ...explanation, evictions } : explanation;
  }

  #submit(job: JobRef, drafts: Drafts): Explanation[] {
    if (!Array.isArray(drafts)) return [{ job, ...drafts }];
    return drafts.map((draft) => {
      const item = { ...(isPrebuilt(draft) ? this.#workloads.explain(draft) : this.#workloads.submit(draft)), job };
      this.#draftKeys.set(item, keyOf(draft.metadata));
      return item;
    });
  }

  async #groupOf(object: KubeObject, isPod: boolean): Promise<KubeObject[]> {
    const group = isPod ? groupNameOf(object as Pod) : undefined;
    if (group === undefined) return [object];
    const selection = { namespace: object.metadata.namespace, labelSelector: `${MANAGED}=true` };
    const pods = await this.#session.ifAllowed(PODS.plural, this.#session.client.list(PODS, selection));
    const members = pods?.filter((pod) => groupNameOf(pod) === group) ?? [];
    return members.length > 0 ? members : [object];
  }
}

function isPrebuilt({ metadata }: Workload): boolean {
  return metadata.resourceVersion !== undefined;
}

export function notFound({ kind, name, namespace }: JobRef): Failure {
  return new Failure(`there is no ${kind} ${name} in namespace ${namespace}`);
}
