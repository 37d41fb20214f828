import { POD_TEMPLATES, PROVISIONING_REQUESTS, type ProvisioningRequest } from '../../api/autoscaling.ts';
import { ownerReferenceTo } from '../../api/core.ts';
import { PROVISIONING_CONTROLLER } from '../../api/keys.ts';
import { type AdmissionCheckState, WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import { controllerOf, type KubeObject, keyOf, type Resource } from '../../api/meta.ts';
import { holdsQuota, isReserved } from '../../api/workload-state.ts';
import { type WorkQueue, WritePriority } from '../../kube/workers/work-queue.ts';
import type { ProvisioningFacts, Refusal } from '../../lifecycle/provisioning/check-progress.ts';
import { needsCapacity, reservationOf } from '../../lifecycle/provisioning/identity.ts';
import type { Order } from '../../lifecycle/provisioning/order.ts';
import { follow } from '../../watch/follow.ts';
import { owningWorkloadOf } from '../../watch/owner-keys.ts';
import type { Context } from '../context.ts';
import { patchObserved } from '../patching.ts';
import { type Creation, createRequest, restoreTemplates } from './creation.ts';
import { planFor, templatesIn } from './plan.ts';

const RETRY_MS = 2000;

/** Creates and deletes the ProvisioningRequests and PodTemplates of each Workload. It writes no Workload. */
export class RequestReconciler {
  /** What the state of a provisioning check is computed from. */
  readonly facts: ProvisioningFacts;
  readonly #context: Context;
  readonly #revisit: (workload: string) => void;
  readonly #queue: WorkQueue;
  readonly #refusals = new Map<string, Refusal[]>();

  /** `revisit` has a Workload's status computed again. */
  constructor(context: Context, revisit: (workload: string) => void) {
    const { core, caches, workers } = context;
    this.#context = context;
    this.#revisit = revisit;
    this.#queue = workers.queue('provisioningrequest', (key) => this.#reconcile(key));
    const { catalog, policy } = core;
    this.facts = { catalog, policy, requests: caches.provisioningRequests, refusals: this.#refusals };
  }

  async start(): Promise<void> {
    const { caches, log } = this.#context;
    await follow(caches.provisioningRequests, log, (_key, next, old) => {
      for (const key of new Set([owningWorkloadOf(next), owningWorkloadOf(old)])) if (key) this.#changed(key);
    });
    await follow(caches.podTemplates, log, (_key, next, old) => {
      const key = next ? owningWorkloadOf(next) : old && this.#workloadBehind(old);
      if (key) this.#queue.add(key, WritePriority.start);
    });
    await follow(caches.workloads, log, (key, next, old) => {
      if (this.#checksOf(next).length > 0 || this.#checksOf(old).length > 0) this.#queue.add(key, WritePriority.start);
      if (next && old) this.#announce(next, old);
    });
  }

  /** Call when a check's settings have changed, or whether it can run at all. */
  checkChanged(name: string): void {
    for (const workload of this.#context.caches.workloads.values()) {
      if (holdsQuota(workload) && workload.status?.admissionChecks?.some((check) => check.name === name)) {
        this.#changed(keyOf(workload.metadata));
      }
    }
  }

  /** The Workload that controls a template, itself or through its request. */
  #workloadBehind(template: KubeObject): string | undefined {
    const { kind, name = '' } = controllerOf(template.metadata) ?? {};
    const key = keyOf({ namespace: template.metadata.namespace, name });
    return owningWorkloadOf(
      kind === PROVISIONING_REQUESTS.kind ? this.#context.caches.provisioningRequests.get(key) : template,
    );
  }

  #changed(key: string): void {
    this.#queue.add(key, WritePriority.start);
    this.#revisit(key);
  }

  /** The provisioning checks of a Workload that has a reservation. */
  #checksOf(workload: Workload | undefined): AdmissionCheckState[] {
    const checks = workload?.status?.admissionChecks;
    if (!checks || !isReserved(workload)) return [];
    const { admissionChecks } = this.#context.caches;
    return checks.filter(({ name }) => admissionChecks.get(name)?.spec?.controllerName === PROVISIONING_CONTROLLER);
  }

  /** A check that fails gets its Event from the eviction, and one that has just begun from the creation of its request. */
  #announce(next: Workload, old: Workload): void {
    for (const { name, state, message } of this.#checksOf(next)) {
      const was = old.status?.admissionChecks?.find((check) => check.name === name);
      if (was?.state === state && was.message === message) continue;
      if (!needsCapacity(next) || (state === 'Pending' && !isReserved(old))) continue;
      const text = `Admission check ${name} is ${state}: ${message}`;
      this.#context.recorder.record(WORKLOADS, next, 'Normal', 'AdmissionCheckUpdated', text);
    }
  }

  async #reconcile(key: string): Promise<void> {
    const { client, caches } = this.#context;
    const workload = caches.workloads.get(key);
    if (!workload || !needsCapacity(workload)) this.#refusals.delete(key);
    const hasTemplate = (name: string): boolean =>
      caches.podTemplates.get(keyOf({ namespace: workload?.metadata.namespace, name })) !== undefined;
    const plan = planFor(
      workload,
      { requests: caches.requestsOf(key), templates: caches.templatesOf(key), hasTemplate },
      this.facts,
    );
    for (const request of plan.surplusRequests) await this.#withdraw(request);
    for (const template of plan.surplusTemplates) await this.#delete(POD_TEMPLATES, template);
    for (const { template, to } of plan.handovers) {
      const ownerReferences = [ownerReferenceTo(PROVISIONING_REQUESTS, to.metadata)];
      await patchObserved(client, caches.podTemplates, template, { metadata: { ownerReferences } });
    }
    for (const { name, order } of plan.missing) {
      // The Workload may have changed during the writes so far. If so, its event brings another reconcile.
      if (!workload || caches.workloads.get(key) !== workload) return;
      await this.#create(key, workload, name, order);
    }
    for (const { name, order } of plan.incomplete) {
      if (!workload || caches.workloads.get(key) !== workload) return;
      const outcome = await restoreTemplates(this.#context, workload, name, order);
      if (outcome.kind === 'later') this.#queue.addAfter(key, WritePriority.start, RETRY_MS);
      if (outcome.kind === 'refused')
        this.#refuse(workload, name, `a PodTemplate of ProvisioningRequest ${name}`, outcome.message);
    }
  }

  /** The garbage collector would take the templates, but only once it has discovered the CRD. */
  async #withdraw(request: ProvisioningRequest): Promise<void> {
    const { namespace, uid } = request.metadata;
    for (const name of templatesIn(request)) {
      const template = this.#context.caches.podTemplates.get(keyOf({ namespace, name }));
      if (template && controllerOf(template.metadata)?.uid === uid) await this.#delete(POD_TEMPLATES, template);
    }
    await this.#delete(PROVISIONING_REQUESTS, request);
  }

  async #delete(resource: Resource, { metadata }: KubeObject): Promise<void> {
    if (!metadata.deletionTimestamp) await this.#context.client.delete(resource, metadata, { uid: metadata.uid });
  }

  async #create(key: string, workload: Workload, name: string, order: Order): Promise<void> {
    const { caches, recorder } = this.#context;
    const namesake = caches.provisioningRequests.get(keyOf({ namespace: workload.metadata.namespace, name }));
    // A predecessor has just been withdrawn, and its going brings the next run.
    if (owningWorkloadOf(namesake) === key) return;
    const outcome: Creation = namesake
      ? { kind: 'refused', message: 'another ProvisioningRequest has that name' }
      : await createRequest(this.#context, workload, name, order);
    if (outcome.kind === 'later') this.#queue.addAfter(key, WritePriority.start, RETRY_MS);
    else if (outcome.kind === 'created') {
      recorder.record(
        WORKLOADS,
        workload,
        'Normal',
        'ProvisioningRequestCreated',
        `Created ProvisioningRequest ${name}`,
      );
    } else this.#refuse(workload, name, `ProvisioningRequest ${name}`, outcome.message);
  }

  #refuse(workload: Workload, request: string, what: string, message: string): void {
    const [key, reservation] = [keyOf(workload.metadata), reservationOf(workload)];
    const others = this.#refusals.get(key)?.filter((each) => each.reservation === reservation) ?? [];
    this.#refusals.set(key, [...others, { request, reservation, message }]);
    this.#context.recorder.record(WORKLOADS, workload, 'Warning', 'FailedCreate', `Cannot create ${what}: ${message}`);
    this.#revisit(key);
  }
}
