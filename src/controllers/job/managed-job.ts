import { WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import { type KubeObject, keyOf } from '../../api/meta.ts';
import type { JobKind } from '../../jobs/kind.ts';
import { isAtRest, isStopping, restored, suspended } from '../../jobs/transitions.ts';
import type { Informer } from '../../kube/informer.ts';
import { mergePatch } from '../../kube/json.ts';
import type { Context } from '../context.ts';
import { patchObserved } from '../patching.ts';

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

  record(type: 'Normal' | 'Warning', reason: string, message: string): void {
    this.context.recorder.record(this.kind.resource, this.object, type, reason, message);
  }

  /** Sends only the difference, so that fields which Berth does not know are left alone. */
  async become(next: KubeObject): Promise<void> {
    await patchObserved(this.context.client, this.#informer, this.object, { ...mergePatch(this.object, next) });
  }

  /** Takes the next step towards rest: suspend, unlock the templates, restore them. */
  async stop(workload: Workload | undefined, why: string): Promise<void> {
    const { kind, object } = this;
    if (this.isAtRest) return;
    if (!kind.isSuspended(object)) {
      await this.become(suspended(kind, object));
      this.record('Normal', 'Stopped', why);
    } else if (!(await this.unlock())) await this.become(restored(kind, object, workload));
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
