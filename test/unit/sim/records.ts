import type { Json } from '../../harness/api.ts';

export const GPU = 'example.com/gpu';

let lines = 0;

/** A job's record. Each run is `[from, to, more]`, and all but the last are evicted unless `more` says otherwise. */
export function record(name, { submit = 0, gpu = 1, pods = 1, queue = 'main', ...rest }: Json, ...spans) {
  const { requests = { [GPU]: `${gpu}` }, user, line = ++lines, ...fields } = rest;
  const runs = spans.map(([from, to, more], index) => ({
    ...{ from, to, isWhole: true, isEvicted: index < spans.length - 1 },
    ...more,
  }));
  return {
    job: { name, namespace: 'default', queue, submit, duration: 1, pods, requests, user, line },
    clusterQueue: queue,
    start: runs.find(({ isWhole }) => isWhole)?.from,
    end: runs.at(-1)?.isEvicted ? undefined : runs.at(-1)?.to,
    evictions: runs.filter(({ isEvicted }) => isEvicted).length,
    runs,
    ...fields,
  };
}

export function capacity(total, quotas = {}) {
  const amounts = (list) => new Map<string, number>(Object.entries(list));
  return { total: amounts(total), quotas: new Map(Object.entries(quotas).map(([name, it]) => [name, amounts(it)])) };
}
