import { isTerminal, type Pod } from '../../../api/core.ts';
import { POD_GROUP_NAME } from '../../../api/keys.ts';
import { keyOf } from '../../../api/meta.ts';
import type { ResourceQuota } from '../../../api/resource-quota.ts';
import { is, podSetsOf } from '../../../api/workload-state.ts';
import { workloadOf } from '../../../fit/ledger/occupant.ts';
import type { EquivalenceClass } from '../../queues/pending-queue.ts';
import { namespaceIn } from '../../queues/queues.ts';
import type { Wait } from '../../queues/wait.ts';
import type { WakeTest } from '../../queues/waking/candidates.ts';
import { isLeaving, type WorkloadInfo } from '../../queues/workload-info.ts';
import { flawOf } from '../../requests/flaws.ts';
import { podSetResources } from '../../requests/pod-set-requests.ts';
import { hasAllItsPods } from '../../requests/queued-pods.ts';
import { chargedCounts } from '../quota-reservation.ts';
import { configure } from '../refresh.ts';
import type { State } from '../state.ts';
import { Account, type Batch } from './account.ts';
import { quotaViolationOf } from './check.ts';
import { scopesOf } from './rules.ts';

/** The accounts of all ResourceQuotas, kept current one event at a time. */
export class ResourceQuotas {
  readonly #state: State;
  /** All by namespace. */
  readonly #accounts = new Map<string, Map<string, Account>>();
  readonly #pods = new Map<string, Map<string, Pod>>();
  readonly #barred = new Map<string, Map<EquivalenceClass, Wait | undefined>>();
  readonly #changed = new Set<string>();

  constructor(state: State) {
    this.#state = state;
  }

  /** Every pod that has not ended, by key. */
  get pods(): IteratorObject<[string, Pod]> {
    return this.#pods.values().flatMap((pods) => pods.entries());
  }

  accountsIn(namespace = ''): Account[] {
    return [...(this.#accounts.get(namespace)?.values() ?? [])];
  }

  /** Like room on the nodes, ResourceQuotas keep jobs waiting only under `--fit enforce`. */
  setQuota(key: string, quota: ResourceQuota | undefined): void {
    if (this.#state.policy.fit !== 'enforce') return;
    const namespace = namespaceIn(key);
    const old = this.#accounts.get(namespace)?.get(key);
    const terms = (account: Account | undefined): string =>
      JSON.stringify([account?.scopes, [...(account?.hard ?? [])]]);
    const before = terms(old);
    const isSame = old && quota && JSON.stringify(old.scopes) === JSON.stringify(scopesOf(quota));
    if (isSame) old.update(quota);
    const account = isSame ? old : quota && this.#open(namespace, quota);
    file(this.#accounts, key, account);
    this.changed(namespace);
    if (terms(account) !== before) this.#state.waker.namespaceChanged(namespace);
  }

  setPod(key: string, seen: Pod | undefined): void {
    const namespace = namespaceIn(key);
    const pod = seen && !isTerminal(seen) ? seen : undefined;
    const old = this.#pods.get(namespace)?.get(key);
    file(this.#pods, key, pod);
    for (const account of this.accountsIn(namespace)) {
      if (old) account.count(old, ownerOf(old), -1);
      if (pod) this.#count(account, pod);
    }
    this.changed(namespace);
  }

  /** Call when a Workload has changed, or its quota. */
  track(info: WorkloadInfo): void {
    const { namespace = '' } = info.workload.metadata;
    if (!this.#accounts.has(namespace)) return;
    const batches = this.#promisedTo(info);
    for (const account of this.accountsIn(namespace)) account.promise(info.key, batches);
    this.changed(namespace);
  }

  /** Notes that something may have been given back. */
  changed(namespace = ''): void {
    if (this.#barred.has(namespace)) this.#changed.add(namespace);
  }

  /** Notes that a class's present wait may be for a ResourceQuota. */
  bar(eqClass: EquivalenceClass): void {
    const { namespace = '' } = eqClass.head.workload.metadata;
    if (!this.#accounts.has(namespace)) return;
    this.#barred.set(namespace, (this.#barred.get(namespace) ?? new Map()).set(eqClass, eqClass.wait));
  }

  /** Passes the barred classes on to the waker, in the namespaces where something has changed. */
  wake(now: number): void {
    for (const namespace of this.#changed) {
      const barred = this.#barred.get(namespace);
      if (barred) this.#state.waker.consider(barred, () => this.#stillBarred(namespace), this.#hopeAt(now));
    }
    this.#changed.clear();
  }

  *#stillBarred(namespace: string): Iterable<EquivalenceClass> {
    const barred = this.#barred.get(namespace) ?? new Map<EquivalenceClass, Wait>();
    for (const [eqClass, wait] of barred) {
      if (eqClass.pendingQueue.parked.has(eqClass) && eqClass.wait === wait) yield eqClass;
      else barred.delete(eqClass);
    }
    if (barred.size === 0) this.#barred.delete(namespace);
  }

  /** Whether a class is worth judging again. A preemptor's victims may make up what is still missing. */
  #hopeAt(now: number): WakeTest {
    return (eqClass, bounds) => {
      const { head: info, wait } = eqClass;
      const { queue } = info.localQueue;
      if (!queue || !wait?.overResourceQuota) return true;
      const podSets = wait.overResourceQuota;
      const violation = quotaViolationOf({ state: this.#state, info, queue, podSets, now, countsOn: 'free' });
      return !violation || (!violation.isBeyondReach && wait.blocks === true && bounds.mayHaveVictims(eqClass));
    };
  }

  #open(namespace: string, quota: ResourceQuota): Account {
    const account = new Account(quota);
    for (const pod of this.#pods.get(namespace)?.values() ?? []) this.#count(account, pod);
    configure(this.#state);
    for (const info of this.#state.workloads.values()) {
      if (info.workload.metadata.namespace === namespace) account.promise(info.key, this.#promisedTo(info));
    }
    return account;
  }

  #count(account: Account, pod: Pod): void {
    const owner = ownerOf(pod);
    const info = owner === undefined ? undefined : this.#state.workloads.get(owner);
    if (info) info.hasHadPods = true;
    account.count(pod, owner, 1);
  }

  #promisedTo(info: WorkloadInfo): Batch[] {
    const { key, reservation, workload } = info;
    const { catalog, policy, occupancy } = this.#state;
    if (!reservation || isLeaving(info) || hasAllItsPods(workload) || flawOf(workload)) return [];
    const [tracked] = occupancy.podsOf(key);
    if (tracked) info.hasHadPods = true;
    // Another controller's pods need not name their Workload. Once they are ready, they are among those that exist.
    if (is(workload, 'PodsReady') && !info.hasHadPods) return [];
    const counts = chargedCounts(workload, reservation.admission);
    return podSetsOf(workload).map((podSet) => ({
      ...podSetResources(workload, podSet, catalog, policy),
      count: counts.get(podSet.name) ?? 0,
    }));
  }
}

/** A queued pod names its Workload only once it is let in, and its group before that. */
function ownerOf(pod: Pod): string | undefined {
  const { namespace, labels, annotations } = pod.metadata;
  const name = annotations?.[POD_GROUP_NAME] || labels?.[POD_GROUP_NAME];
  return workloadOf(pod) ?? (name ? keyOf({ namespace, name }) : undefined);
}

function file<T>(byNamespace: Map<string, Map<string, T>>, key: string, value: T | undefined): void {
  const namespace = namespaceIn(key);
  const values = byNamespace.get(namespace) ?? new Map<string, T>();
  if (value) values.set(key, value);
  else values.delete(key);
  if (values.size > 0) byNamespace.set(namespace, values);
  else byNamespace.delete(namespace);
}
