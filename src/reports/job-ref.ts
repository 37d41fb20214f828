import type { Workload } from '../api/kueue/index.ts';
import { controllerOf, type KubeObject } from '../api/meta.ts';

/** A job as its user knows it. */
export interface JobRef {
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
}

export function refOf(kind: string, { metadata: { namespace = '', name } }: KubeObject): JobRef {
  return { kind, namespace, name };
}

/** A pod group has many owners, and goes by its Workload's name. */
export function jobOf(workload: Workload): JobRef {
  const { ownerReferences = [], namespace = '' } = workload.metadata;
  const owner = controllerOf(workload.metadata) ?? ownerReferences.find(({ kind }) => kind !== 'Pod');
  return owner ? { kind: owner.kind, namespace, name: owner.name } : refOf('Workload', workload);
}

/** As kubectl takes it, with its namespace unless that is `here`. */
export function label({ kind, namespace, name }: JobRef, here = namespace): string {
  return `${kind.toLowerCase()}/${name}${namespace === here ? '' : ` in ${namespace}`}`;
}

/** `a, b and 3 more`. `total` counts those that were left out already. */
export function some(names: readonly string[], most = 3, total = names.length): string {
  const shown = names.slice(0, total > most + 1 ? most : most + 1);
  const all = total > shown.length ? [...shown, `${total - shown.length} more`] : shown;
  return all.length > 1 ? `${all.slice(0, -1).join(', ')} and ${all.at(-1)}` : all.join();
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
