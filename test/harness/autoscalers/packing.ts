/** The autoscalers' estimate of where pods fit. It knows requests, node selectors, taints and pins by name, and no other rule. */
import type { Json } from '../api.ts';

export type Resources = Record<string, number>;

/** A node, or one that may come, with what is still free on it. */
export interface Bin {
  name: string;
  labels: Record<string, string>;
  taints: Json[];
  free: Resources;
}

const SUFFIXES: Resources = {
  '': 1,
  m: 1e-3,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
};

export function parse(quantities: Record<string, string | number> = {}): Resources {
  const entries = Object.entries(quantities).map(([name, quantity]) => {
    const [, digits, suffix = ''] = /^([\d.]+)(\D*)$/.exec(String(quantity)) ?? [];
    const amount = Number(digits) * (SUFFIXES[suffix] ?? Number.NaN);
    if (Number.isNaN(amount)) throw new Error(`the simulated autoscalers cannot read the quantity ${quantity}`);
    return [name, amount];
  });
  return Object.fromEntries(entries);
}

export function sum(all: Resources[]): Resources {
  const total: Resources = {};
  for (const [name, amount] of all.flatMap(Object.entries)) total[name] = (total[name] ?? 0) + amount;
  return total;
}

export function requestsOf({ spec }: Json): Resources {
  return sum([{ pods: 1 }, ...spec.containers.map(({ resources }: Json) => parse(resources?.requests))]);
}

export function take(bin: Bin, pod: Json): void {
  for (const [name, amount] of Object.entries(requestsOf(pod))) bin.free[name] = (bin.free[name] ?? 0) - amount;
}

/** The names of the only nodes that the pod may take, if it is pinned. */
export function pinsOf({ spec }: Json): string[] | undefined {
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const names = terms.flatMap(({ matchFields = [] }: Json) => matchFields.flatMap(({ values }: Json) => values));
  return names.length > 0 ? names : undefined;
}

/** Why the pod does not fit, in kube-scheduler's words. */
export function misfit(bin: Bin, pod: Json): string | undefined {
  const { nodeSelector = {}, tolerations = [] } = pod.spec;
  const isTolerated = (taint: Json): boolean =>
    taint.effect === 'PreferNoSchedule' ||
    tolerations.some(
      ({ key = taint.key, effect = taint.effect, operator, value }: Json) =>
        key === taint.key && effect === taint.effect && (operator === 'Exists' || value === taint.value),
    );
  if (!bin.taints.every(isTolerated)) return 'node(s) had untolerated taint(s)';
  const isSelected = Object.entries(nodeSelector).every(([key, value]) => bin.labels[key] === value);
  if (!isSelected || pinsOf(pod)?.includes(bin.name) === false) {
    return "node(s) didn't match Pod's node affinity/selector";
  }
  const lacking = Object.entries(requestsOf(pod)).find(([name, amount]) => amount > (bin.free[name] ?? 0) + 1e-6);
  return lacking && `Insufficient ${lacking[0]}`;
}

/** Puts the pod in the first bin that has room for it. */
export function place(bins: Bin[], pod: Json): Bin | undefined {
  const bin = bins.find((each) => !misfit(each, pod));
  if (bin) take(bin, pod);
  return bin;
}
