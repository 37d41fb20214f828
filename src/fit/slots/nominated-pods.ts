import type { Pod } from '../../api/core.ts';
import { STEERED_TO } from '../../api/keys.ts';
import type { Ledger, Occupant } from '../ledger/ledger.ts';
import { shapeOfPod } from '../ledger/occupant.ts';

/** Pods for which kube-scheduler keeps a node while their victims stop. It lets no pod of their priority take that room. */
export class NominatedPods {
  readonly #ledger: Ledger;
  readonly #byPod = new Map<string, Occupant>();

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  /** Follows a version of a pod, or its end. If its nomination has changed, returns the room that it left and took. */
  set(key: string, pod: Pod | undefined): { left: Occupant | undefined; taken: Occupant | undefined } | undefined {
    const old = this.#byPod.get(key);
    const node = pod && nominationOf(pod);
    if (node === old?.node) return undefined;
    if (old) this.#ledger.remove(old);
    this.#byPod.delete(key);
    if (pod && node !== undefined) {
      const occupant: Occupant = { node, shape: shapeOfPod(pod), promised: true };
      this.#byPod.set(key, occupant);
      this.#ledger.add(occupant);
    }
    return { left: old, taken: this.#byPod.get(key) };
  }
}

/** A pod that is nominated to the node that it was steered to has its room there already, in its slot. So has a gated one. */
function nominationOf({ metadata, spec, status }: Pod): string | undefined {
  const node = status?.nominatedNodeName || undefined;
  const isPending =
    !spec.nodeName &&
    !spec.schedulingGates?.length &&
    !metadata.deletionTimestamp &&
    (status?.phase ?? 'Pending') === 'Pending';
  return isPending && node !== metadata.annotations?.[STEERED_TO] ? node : undefined;
}
