/** Takes gates, finalizers, estimates and the protection from scale-down off objects, and leaves those of others. */
import PQueue from 'p-queue';
import { NODES, PODS, type Pod } from '../../api/core.ts';
import { ELASTIC_JOB, IN_USE_FINALIZER, MANAGED, STEERING_GATE } from '../../api/keys.ts';
import { KUEUE_RESOURCES, WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import type { KubeObject, ObjectRef, Resource } from '../../api/meta.ts';
import { NODES_HELD, START_ESTIMATED } from '../../api/outlook.ts';
import { protectionPatch } from '../../api/scale-down.ts';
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

/** A merge patch for each of some objects that needs one. */
interface Edit<P> extends Pick<Lift, 'resource' | 'selection'> {
  readonly subresource?: 'status';
  patchOf(object: Held): P | undefined;
}

export function liftsFor(all: boolean): Lift[] {
  if (!all) return [{ resource: PODS, selection: UNBOUND, gates: [STEERING_GATE] }];
  const selection = { metadataOnly: true };
  return [
    { resource: PODS, selection: {}, gates: ALL_GATES, finalizer: MANAGED },
    ...KUEUE_RESOURCES.map((resource) => ({ resource, selection, gates: [], finalizer: IN_USE_FINALIZER })),
  ];
}

export async function liftAll(reader: Reader, lift: Lift, dryRun: boolean, mishaps: FailedWrite[]): Promise<Tally> {
  const patches = await patchAll(reader, { ...lift, patchOf: (object) => patchFor(lift, object) }, dryRun, mishaps);
  return {
    kind: lift.resource.kind,
    gates: patches.filter(({ spec }) => spec).length,
    finalizers: patches.filter(({ metadata }) => metadata.finalizers).length,
  };
}

/** Returns how many nodes Berth had kept from their autoscaler. */
export async function unprotectNodes(reader: Reader, dryRun: boolean, mishaps: FailedWrite[]): Promise<number> {
  const patchOf = (node: Held): object | undefined => {
    const annotations = protectionPatch(node, undefined);
    return annotations && { metadata: { resourceVersion: node.metadata.resourceVersion, annotations } };
  };
  const edit = { resource: NODES as Resource, selection: { metadataOnly: true }, patchOf };
  return (await patchAll(reader, edit, dryRun, mishaps)).length;
}

/**
 * Removes the estimates and holds that nothing will keep true, and returns how many Workloads had some. They stand in
 * nobody's way, so a failure is only noted.
 */
export async function clearOutlooks(reader: Reader, dryRun: boolean): Promise<number> {
  const patchOf = (workload: Held): object | undefined => {
    const { metadata, status } = workload as Workload;
    const conditions = without(status?.conditions, ({ type }) => type === START_ESTIMATED || type === NODES_HELD);
    return conditions && { metadata: { resourceVersion: metadata.resourceVersion }, status: { conditions } };
  };
  const edit = { resource: WORKLOADS as Resource, subresource: 'status' as const, selection: {}, patchOf };
  const mishaps: FailedWrite[] = [];
  const cleared = await patchAll(reader, edit, dryRun, mishaps);
  const [first] = mishaps;
  if (first)
    reader.session.notes.add(
      `${mishaps.length} Workload(s) keep an estimate or a hold that is out of date: ${first.message}`,
    );
  return cleared.length;
}

/**
 * Resolves to the patches that landed. The list is read to its end first, as its pages would expire during a long run
 * of writes.
 */
async function patchAll<P extends object>(
  reader: Reader,
  edit: Edit<P>,
  dryRun: boolean,
  mishaps: FailedWrite[],
): Promise<P[]> {
  const { resource, selection, patchOf } = edit;
  const pick = (object: Held): [ObjectRef, P][] => {
    const patch = patchOf(object);
    return patch ? [[{ name: object.metadata.name, namespace: object.metadata.namespace }, patch]] : [];
  };
  const patches: P[] = [];
  const work = async ([metadata, planned]: [ObjectRef, P]): Promise<void> => {
    try {
      const patch = dryRun ? planned : await patchOne(reader.session.client, edit, metadata, planned);
      if (patch) patches.push(patch);
    } catch (error) {
      mishaps.push({ object: titleOf({ resource, object: { metadata } }), message: messageOf(error) });
    }
  };
  const found = (await reader.gather(resource, pick, selection)) ?? [];
  await new PQueue({ concurrency: PARALLEL_WRITES }).addAll(found.map((each) => () => work(each)));
  return patches;
}

/** Resolves to the patch that landed, if one was still needed. */
async function patchOne<P extends object>(
  client: KubeClient,
  edit: Edit<P>,
  ref: ObjectRef,
  planned: P,
): Promise<P | undefined> {
  let patch: P | undefined = planned;
  for (let attempt = 1; patch; attempt++) {
    try {
      await client.patch(edit.resource, ref, patch, { subresource: edit.subresource });
      return patch;
    } catch (error) {
      if (attempt === ATTEMPTS || !(isConflict(error) || isNotFound(error) || isFromDeletedWebhook(error))) throw error;
      if (attempt > 1) await pause(backOff(attempt, 10, 500));
      const object = await client.get(edit.resource, ref);
      patch = object && edit.patchOf(object);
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

/** An API server goes on calling a webhook for a moment after its configuration is deleted. */
function isFromDeletedWebhook(error: unknown): boolean {
  return hasStatus(error, 500) && /failed calling webhook "[^"]*\.berth\.dev"/.test(messageOf(error));
}
