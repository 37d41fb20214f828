/** Takes gates and finalizers off objects, and leaves those of others. */
import PQueue from 'p-queue';
import { PODS, type Pod } from '../../api/core.ts';
import { ELASTIC_JOB, IN_USE_FINALIZER, MANAGED, STEERING_GATE } from '../../api/keys.ts';
import { KUEUE_RESOURCES } from '../../api/kueue/index.ts';
import type { KubeObject, Resource } from '../../api/meta.ts';
import { GATES } from '../../jobs/pods/pod.ts';
import type { KubeClient, Selection } from '../../kube/client.ts';
import { hasStatus, isConflict, isNotFound, messageOf } from '../../kube/errors.ts';
import { backOff, pause } from '../../kube/pacing.ts';
import { titleOf } from './kubectl.ts';
import type { Reader } from './reader.ts';

const PARALLEL_WRITES = 16;
const ATTEMPTS = 12;

/** Kueue gives the pods of an elastic job a gate with the name of its annotation. */
export const ALL_GATES = [STEERING_GATE, ...GATES, ELASTIC_JOB];
/** A pod with a gate cannot be bound. */
export const UNBOUND: Selection = { fieldSelector: 'spec.nodeName=' };

export interface Lift {
  readonly resource: Resource<Held>;
  readonly selection: Selection;
  readonly gates: readonly string[];
  readonly finalizer?: string;
}

export interface FailedWrite {
  readonly object: string;
  readonly message: string;
}

/** How many objects of a kind lost a gate, and how many a finalizer. */
export interface Tally {
  readonly kind: string;
  gates: number;
  finalizers: number;
}

interface Held extends KubeObject {
  spec?: Pick<Pod['spec'], 'schedulingGates'>;
}

export function liftsFor(all: boolean): Lift[] {
  if (!all) return [{ resource: PODS, selection: UNBOUND, gates: [STEERING_GATE] }];
  const selection = { metadataOnly: true };
  return [
    { resource: PODS, selection: {}, gates: ALL_GATES, finalizer: MANAGED },
    ...KUEUE_RESOURCES.map((resource) => ({ resource, selection, gates: [], finalizer: IN_USE_FINALIZER })),
  ];
}

/** The list is read to its end first, as its pages would expire during a long run of writes. */
export async function liftAll(reader: Reader, lift: Lift, dryRun: boolean, mishaps: FailedWrite[]): Promise<Tally> {
  const { resource, selection } = lift;
  const found = await reader.gather(resource, (object) => (patchFor(lift, object) ? [slim(object)] : []), selection);
  const tally = { kind: resource.kind, gates: 0, finalizers: 0 };
  const work = async (object: Held): Promise<void> => {
    try {
      const patch = dryRun ? patchFor(lift, object) : await liftOne(reader.session.client, lift, object);
      if (patch?.spec) tally.gates++;
      if (patch?.metadata.finalizers) tally.finalizers++;
    } catch (error) {
      mishaps.push({ object: titleOf({ resource, object }), message: messageOf(error) });
    }
  };
  await new PQueue({ concurrency: PARALLEL_WRITES }).addAll((found ?? []).map((object) => () => work(object)));
  return tally;
}

/** Resolves to the patch that landed, if one was needed. */
async function liftOne(client: KubeClient, lift: Lift, listed: Held): Promise<Held | undefined> {
  let object: Held | undefined = listed;
  for (let attempt = 1; object; attempt++) {
    const patch = patchFor(lift, object);
    try {
      if (patch) await client.patch(lift.resource, object.metadata, patch);
      return patch;
    } catch (error) {
      if (attempt === ATTEMPTS || !(isConflict(error) || isNotFound(error) || isFromDeletedWebhook(error))) throw error;
      if (attempt > 1) await pause(backOff(attempt, 10, 500));
      object = await client.get(lift.resource, listed.metadata);
    }
  }
  return undefined;
}

/** It replaces whole lists, so it holds only for the version that it was made from. */
function patchFor({ gates, finalizer }: Lift, { metadata, spec }: Held): Held | undefined {
  const { name, resourceVersion } = metadata;
  const schedulingGates = without(spec?.schedulingGates, (gate) => gates.includes(gate.name));
  const finalizers = without(metadata.finalizers, (each) => each === finalizer);
  if (!schedulingGates && !finalizers) return undefined;
  return { metadata: { name, resourceVersion, finalizers }, spec: schedulingGates && { schedulingGates } };
}

/** Undefined if there is nothing to take out. */
function without<T>(items: readonly T[] | undefined, goes: (item: T) => boolean): T[] | undefined {
  return items?.some(goes) ? items.filter((item) => !goes(item)) : undefined;
}

function slim({ metadata: { name, namespace, resourceVersion, finalizers }, spec }: Held): Held {
  const schedulingGates = spec?.schedulingGates;
  return { metadata: { name, namespace, resourceVersion, finalizers }, spec: { schedulingGates } };
}

/** An API server goes on calling a webhook for a moment after its configuration is deleted. */
function isFromDeletedWebhook(error: unknown): boolean {
  return hasStatus(error, 500) && /failed calling webhook "[^"]*\.berth\.dev"/.test(messageOf(error));
}
