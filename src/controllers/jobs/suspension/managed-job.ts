import { WORKLOADS, type Workload } from '../../../api/kueue/index.ts';
import { type KubeObject, keyOf } from '../../../api/meta.ts';
import type { JobKind } from '../../../jobs/kind.ts';
import { flawsOf } from '../../../jobs/settings.ts';
import { isAtRest, isStopping, restored, suspended } from '../../../jobs/transitions.ts';
import { isNotFound } from '../../../kube/errors.ts';
import type { Informer } from '../../../kube/informers/informer.ts';
import { diff } from '../../../kube/json-patch.ts';
import type { Context } from '../../context.ts';
import { patchObserved } from '../../patching.ts';

/** One version of a job, and the writes that can be made to it. Each write causes the next reconcile. */
export class ManagedJob {
  readonly context: Context;
  readonly kind: JobKind;
  readonly object: KubeObject;
  readonly #informer: Informer<KubeObject>;

  constructor(context: Context, kind: JobKind, informer: Informer<KubeObject>, object: KubeObject) {
    this.context = context;
    this.kind = kind;
    this.object = object;
    this.#informer = informer;
  }

  get isAtRest(): boolean {
    return isAtRest(this.kind, this.object);
  }

  /** Says why no Workload can be made of the job as it is. Returns false if one can. */
  reportFlaws(): boolean {
    const missing = this.kind.blueprints?.missing(this.object);
    const why = missing
      ? `${missing} doesn't exist; the job is queued once it does`
      : flawsOf(this.kind, this.object)
          .map(({ path, message }) => `${path}: ${message}`)
          .join('; ');
    if (why) this.record('Warning', 'ErrWorkloadCompose', why);
    return why !== '';
  }

  record(type: 'Normal' | 'Warning', reason: string, message: string): void {
    this.context.recorder.record(this.kind.resource, this.object, type, reason, message);
  }

  /**
   * Sends only the difference, so that fields which Berth does not know are left alone. It is a JSON patch because
   * templates sit in lists, which a merge patch would send whole, with every integer above 2^53 rounded.
   */
  async become(next: KubeObject): Promise<void> {
    const { metadata } = this.object;
    const observed = { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion };
    const patch = [observed, ...diff(this.object, next)];
    try {
      this.#informer.observe(await this.context.client.patch(this.kind.resource, metadata, patch, { type: 'json' }));
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }

  /** Takes the next step towards rest: suspend, unlock the templates, restore them. */
  async stop(workload: Workload | undefined, why: string): Promise<void> {
    const { kind, object } = this;
    if (this.isAtRest) return;
    if (!kind.isSuspended(object)) {
      await this.become(suspended(kind, object));
      this.record('Normal', 'Stopped', why);
      return;
    }
    if (kind.isLockedWhileActive && kind.isActive(object)) return;
    if (!(await this.unlock())) await this.become(restored(kind, object, workload));
  }

  /** Sets the switch that a half suspended job lacks. Returns whether that changed it: its CRD may have only one. */
  async suspendWholly(): Promise<boolean> {
    const { kind, object } = this;
    if (!kind.isHalfSuspended?.(object)) return false;
    const draft = structuredClone(object);
    kind.setSuspended(draft, true);
    await this.become(draft);
    return this.#informer.get(keyOf(object.metadata))?.metadata.resourceVersion !== object.metadata.resourceVersion;
  }

  /** Returns whether that took a write. Apply cannot remove a field of another manager, so it is a patch. */
  async unlock(): Promise<boolean> {
    const status = this.kind.unlock?.(this.object);
    if (status) await patchObserved(this.context.client, this.#informer, this.object, { status }, 'status');
    return status !== undefined;
  }

  get isStopping(): boolean {
    return isStopping(this.object);
  }

  async deleteWorkload({ metadata }: Workload, why: string): Promise<void> {
    if (metadata.deletionTimestamp) return;
    await this.context.client.delete(WORKLOADS, metadata, { uid: metadata.uid });
    this.record('Normal', 'DeletedWorkload', `Deleted Workload ${keyOf(metadata)}: ${why}`);
  }
}
