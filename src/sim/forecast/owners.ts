/** The groups of jobs that a Workload belongs to, read from what it shows both while it waits and once it has finished. */
import { USER } from '../../api/keys.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { controllerOf } from '../../api/meta.ts';
import { isExtendedResource } from '../../api/pod-requests.ts';
import { amountOrZero, type ResourceList } from '../../api/quantity.ts';
import { podSetsOf } from '../../api/workload-state.ts';

const SERVING_KINDS = ['StatefulSet', 'LeaderWorkerSet', 'RayService'];
/** A number, a hash, or the suffix that the API server adds to a `generateName`. */
const GENERATED = /^(\d+|(?=.*\d)[\da-f]{5,}|[bcdfghjklmnpqrstvwxz24-9]{5})$/;
const MAX_USER = 256;

/** The most specific first. None spans namespaces, so one tenant's jobs say nothing about another's. */
export function ownersOf(workload: Workload): string[] {
  const { namespace = '', annotations, name } = workload.metadata;
  if (isServing(workload)) return [];
  const user = annotations?.[USER]?.slice(0, MAX_USER);
  const queue = `${namespace} queue ${workload.spec.queueName}`;
  const owner = user ? `${namespace} user ${JSON.stringify(user)}` : queue;
  const stem = stemOf(controllerOf(workload.metadata)?.name ?? name);
  const size = sizeOf(workload);
  return [...new Set([`${owner} named ${stem}`, owner, queue])].flatMap((group) => [`${group} sized ${size}`, group]);
}

export function namespaceOf(owner: string): string {
  return owner.slice(0, owner.indexOf(' '));
}

/** What is left of a name without the parts that differ from run to run: `train-42-x7k2p` gives `train`. */
export function stemOf(name: string): string {
  const words = name.split(/[-._]/).filter((word) => !GENERATED.test(word));
  return words.join('-').replace(/\d+/g, '');
}

/** A server runs until someone stops it, so the jobs beside it say nothing about its end. */
function isServing(workload: Workload): boolean {
  return (
    workload.metadata.ownerReferences?.some(({ kind }) => SERVING_KINDS.includes(kind)) === true ||
    podSetsOf(workload).some(({ template }) => template?.metadata?.labels?.['pod-template-hash'] !== undefined)
  );
}

/** Its devices, or else its pods, to the nearest power of two. A finished Workload is kept without its containers. */
function sizeOf(workload: Workload): string {
  const podSets = podSetsOf(workload);
  const assigned = workload.status?.admission?.podSetAssignments;
  const asked = ({ count, template }: (typeof podSets)[number]): number =>
    count *
    sum(template?.spec?.containers, ({ resources }) => devicesIn({ ...resources?.limits, ...resources?.requests }));
  const devices = assigned ? sum(assigned, ({ resourceUsage }) => devicesIn(resourceUsage)) : sum(podSets, asked);
  const order = Math.round(Math.log2(devices || sum(podSets, ({ count }) => count)));
  return `${order} ${devices > 0 ? 'devices' : 'pods'}`;
}

function devicesIn(list: ResourceList = {}): number {
  return sum(Object.entries(list), ([name, quantity]) => (isExtendedResource(name) ? amountOrZero(name, quantity) : 0));
}

function sum<T>(items: readonly T[] | undefined, amount: (item: T) => number): number {
  return items?.reduce((total, item) => total + amount(item), 0) ?? 0;
}
