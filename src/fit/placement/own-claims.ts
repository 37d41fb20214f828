/** The pods of a StatefulSet are alike but for their claims, and a claim that exists may tie its pod to some nodes. */
import type { Volume } from '../../api/core.ts';
import { keyOf } from '../../api/meta.ts';
import type { View } from '../filters/filter.ts';
import type { Placement, PodSetRequest, PodShape } from '../model/shape.ts';

/** Each pod that is looked at apart is one more pod set to search for. */
const MAX_APART = 128;
/** The work of looking up one claim of one pod. */
const CLAIM_WORK = 25;

/** A gang in which each pod that has a claim already is a pod set of its own. */
export class ByClaims {
  readonly parts: readonly PodSetRequest[];
  /** For each pod set of the gang, how many parts it has become. */
  readonly #sizes: number[];

  constructor(view: View, gang: readonly PodSetRequest[]) {
    const parts = gang.map((request) => partsOf(view, request));
    this.parts = parts.flat();
    this.#sizes = parts.map(({ length }) => length);
  }

  /** The placement of the gang, given that of its parts. */
  joined(placement: Placement): Placement {
    if (placement.length === this.#sizes.length) return placement;
    const rest = [...placement];
    return this.#sizes.map((size) => rest.splice(0, size).flat());
  }
}

/** The pods that a shape stands for, as far as their claims go, or why they are not told apart. */
export function shapesByClaims(view: View, shape: PodShape): PodShape[] | { doubt: string } {
  const count = countOf(shape);
  if (count === undefined) return [shape];
  if (count > MAX_APART) return { doubt: `the claims of more than ${MAX_APART} pods are not looked at one by one` };
  return partsOf(view, { name: '', shape, count }).map((part) => part.shape);
}

export function hasOwnClaims(shape: PodShape): boolean {
  return countOf(shape) !== undefined;
}

function countOf({ spec }: PodShape): number | undefined {
  return spec.volumes?.find(({ perPod }) => perPod)?.perPod?.pods.reduce((sum, { count }) => sum + count, 0);
}

/** Of some of a pod set's pods it is not known which they are, so their claims are left out, as the filters do. */
function partsOf({ storage, ledger }: View, request: PodSetRequest): PodSetRequest[] {
  const { shape, count, topology } = request;
  if (countOf(shape) !== count || count > MAX_APART) return [request];
  const { namespace, spec } = shape;
  const volumes = spec.volumes ?? [];
  ledger.budget.count(CLAIM_WORK * count * volumes.length);
  const pods = (volumes.find(({ perPod }) => perPod)?.perPod?.pods ?? []).flatMap(({ set, first, count }) =>
    Array.from({ length: count }, (_, index) => `${set}-${first + index}`),
  );
  // The StatefulSet makes a claim that is missing, or has been deleted, as a pod makes that of an ephemeral volume.
  const volumeOf = (volume: Volume, pod: string | undefined): Volume => {
    const { name, perPod } = volume;
    if (!perPod) return volume;
    const claimName = `${name}-${pod}`;
    const claim = pod && storage.get('PersistentVolumeClaim', keyOf({ namespace, name: claimName }));
    return claim && !claim.metadata.deletionTimestamp
      ? { name, persistentVolumeClaim: { claimName } }
      : { name, ephemeral: { volumeClaimTemplate: { spec: perPod.spec } } };
  };
  const part = (size: number, pod?: string): PodSetRequest => ({
    ...request,
    count: size,
    shape: { ...shape, spec: { ...spec, volumes: volumes.map((volume) => volumeOf(volume, pod)) } },
  });
  const tied = pods.filter((pod) => volumes.some((each) => each.perPod && volumeOf(each, pod).persistentVolumeClaim));
  // A topology is found for a pod set as a whole.
  if (topology && tied.length > 0) return [request];
  const apart = tied.map((pod) => part(1, pod));
  return tied.length === count && count > 0 ? apart : [...apart, part(count - tied.length)];
}
