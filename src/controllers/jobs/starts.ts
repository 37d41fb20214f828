import { WORKLOAD } from '../../api/keys.ts';
import type { Workload } from '../../api/kueue/index.ts';
import type { KubeObject } from '../../api/meta.ts';
import type { JobKind } from '../../jobs/kind.ts';
import { overlaid } from '../../jobs/templates.ts';
import { suspended, write } from '../../jobs/transitions.ts';
import { isRefusal } from '../../kube/errors.ts';

/**
 * A start that got no reply may have landed, or may yet. The doubt lasts until the cache holds a later generation of
 * the job, which either shows the start or makes the API server refuse it.
 */
export class Starts {
  /** By job UID, the generation on top of which a start was sent. */
  readonly #sent = new Map<string | undefined, number | undefined>();

  isInDoubt({ metadata }: KubeObject): boolean {
    return this.#sent.has(metadata.uid) && this.#sent.get(metadata.uid) === metadata.generation;
  }

  async attempt(job: KubeObject, write: () => Promise<void>): Promise<void> {
    const wasInDoubt = this.isInDoubt(job);
    this.#sent.set(job.metadata.uid, job.metadata.generation);
    try {
      await write();
    } catch (error) {
      if (isRefusal(error) && !wasInDoubt) this.#sent.delete(job.metadata.uid);
      throw error;
    }
  }

  changed(next: KubeObject | undefined, old: KubeObject): void {
    if (!next || !this.isInDoubt(next)) this.#sent.delete(old.metadata.uid);
  }
}

/** The job as if it had been started and stopped. That changes its spec, so a start still on its way cannot land. */
export function calledOff(kind: JobKind, job: KubeObject, workload: Workload): KubeObject {
  const draft = suspended(kind, job);
  const annotations = { [WORKLOAD]: workload.metadata.name };
  for (const role of kind.roles(draft)) write(role, overlaid(role.template, { annotations }));
  return draft;
}
