import type { Workload } from '../../../api/kueue/index.ts';
import { keyOf } from '../../../api/meta.ts';
import { ADDS_TO } from '../../../api/pod-set-notes.ts';
import { is } from '../../../api/workload-state.ts';
import { isMeantFor, keepsQuota } from '../../../jobs/pods/scaling.ts';
import { follow } from '../../../watch/follow.ts';
import type { Context } from '../../context.ts';

/**
 * An addition is a second Workload that queues for the pods by which a StatefulSet was scaled up. Once it is admitted,
 * its quota is pledged to the first Workload, written into that one's admission, and then spent. That takes two objects
 * and so two writes, and the quota must count exactly once throughout.
 */
export class Additions {
  readonly #context: Context;
  readonly #byTarget: (workload: string) => Workload[];
  /** By an addition's UID, the version of the Workload to which its quota may be written, and may land until the next. */
  readonly #pledges = new Map<string | undefined, string | undefined>();

  constructor(context: Context) {
    this.#context = context;
    this.#byTarget = context.caches.workloads.index((workload) => [targetOf(workload) ?? []].flat());
  }

  /** Call after the core is fed, so that no decision falls between its seeing a change and this. */
  async start(revisit: (workload: string) => void): Promise<void> {
    const { caches, apply, log } = this.#context;
    await follow(caches.workloads, log, (key, next, old) => {
      if (!next) this.#pledges.delete(old?.metadata.uid);
      const target = (next && targetOf(next)) ?? key;
      for (const addition of this.#byTarget(target)) {
        if (this.isSpent(addition)) apply({ kind: 'Workload', key: keyOf(addition.metadata), object: undefined });
        revisit(target === key ? keyOf(addition.metadata) : target);
      }
    });
  }

  of(workload: string): Workload[] {
    return this.#byTarget(workload);
  }

  /** Whether its quota has been handed over, or is not wanted any more. */
  isSpent(addition: Workload): boolean {
    const target = this.#targetOf(addition);
    return !this.isPledged(addition) && !(target && isMeantFor(addition, target));
  }

  isPledged(addition: Workload): boolean {
    const version = this.#pledges.get(addition.metadata.uid);
    return version !== undefined && version === this.#targetOf(addition)?.metadata.resourceVersion;
  }

  /** The admitted addition whose quota is to be written to this version of the Workload. Nothing can take it back. */
  pledgeTo(workload: Workload): Workload | undefined {
    const addition = this.of(keyOf(workload.metadata)).find((each) => {
      const { reservation, isLeaving } = this.#context.core.factsOf(keyOf(each.metadata));
      const isAdmitted = reservation && !isLeaving && keepsQuota(each) && is(each, 'Admitted');
      return this.isPledged(each) || (isAdmitted && isMeantFor(each, workload));
    });
    if (addition) this.#pledges.set(addition.metadata.uid, workload.metadata.resourceVersion);
    return addition;
  }

  #targetOf(addition: Workload): Workload | undefined {
    return this.#context.caches.workloads.get(targetOf(addition) ?? '');
  }
}

function targetOf({ metadata: { namespace, annotations } }: Workload): string | undefined {
  const name = annotations?.[ADDS_TO];
  return name === undefined ? undefined : keyOf({ namespace, name });
}
