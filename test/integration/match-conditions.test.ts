import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { validateWorkload } from '../../src/api/validation/index.ts';
import { job, startBerth, useCluster, workload } from '../harness/vitest.ts';

const { cluster, api } = useCluster({ apiServerOnly: true, kubelet: false });

/** With Berth stopped, a write fails exactly if the API server calls a hook. */
async function isReviewed(write) {
  try {
    await write;
    return false;
  } catch (error) {
    if (!/failed calling webhook/.test(error.message)) throw error;
    return true;
  }
}

describe('the hooks are skipped', () => {
  const condition = (type, status) => ({
    type,
    status,
    reason: 'Test',
    message: '',
    lastTransitionTime: '2026-01-01T00:00:00Z',
  });
  const admission = (name) => ({ clusterQueue: 'main', podSetAssignments: [{ name, count: 2 }] });
  const check = (name) => ({
    name: 'check',
    state: 'Ready',
    message: '',
    lastTransitionTime: '2026-01-01T00:00:00Z',
    podSetUpdates: [{ name }],
  });
  const reserved = condition('QuotaReserved', 'True');
  const released = condition('QuotaReserved', 'False');
  const finished = condition('Finished', 'True');
  const choices = {
    conditions: [[reserved], [released], [reserved, finished], [finished]],
    admission: [undefined, admission('main'), admission('absent')],
    reclaimablePods: [undefined, [{ name: 'main', count: 1 }], [{ name: 'main', count: 9 }]],
    admissionChecks: [undefined, [check('main')], [check('absent')]],
    clusterName: [undefined, 'far'],
  };
  const fields = Object.entries(choices).map(([key, values]) => [key, fc.constantFrom(...values)]);
  const status = fc.record(Object.fromEntries(fields));
  const edits = fc.array(fc.oneof(...fields.map(([key, value]) => fc.record({ [key]: value }))), {
    minLength: 1,
    maxLength: 2,
  });

  let made = 0;
  async function change(before, after) {
    const put = async (object, status, query) =>
      api.request('PUT', `${await api.path(object)}/status`, { body: { ...object, status }, query });
    const own = { fieldManager: 'berth' };
    const old = await put(await api.create(workload({ name: `w${made++}`, cpu: 1, pods: 2 }), own), before, own);
    // Berth's own write shows what the schema makes of it.
    const next = await put(old, after, { ...own, dryRun: 'All' }).catch((error) => fc.pre(error.status !== 422));
    return { errors: validateWorkload(next, old), reviewed: await isReviewed(put(old, after, { dryRun: 'All' })) };
  }

  test('for no status write that they would refuse, and for finishing and giving quota back', async () => {
    await (await startBerth(cluster)).stop();
    const running = { conditions: [reserved], admission: admission('main') };
    for (const after of [{ ...running, conditions: [reserved, finished] }, { conditions: [released] }]) {
      expect(await change(running, after)).toEqual({ errors: [], reviewed: false });
    }
    let refusals = 0;
    const property = fc.asyncProperty(status, edits, async (before, changes) => {
      const { errors, reviewed } = await change(before, Object.assign({}, before, ...changes));
      if (errors.length > 0) refusals++;
      expect(reviewed ? [] : errors).toEqual([]);
    });
    await fc.assert(property, { seed: 1, numRuns: 150 });
    expect(refusals).toBeGreaterThan(10);
  });

  test('for a Job whose spec, labels and annotations stay', async () => {
    await (await startBerth(cluster)).stop();
    const held = await api.create(job({ spec: { suspend: true } }), { fieldManager: 'berth' });
    expect(await isReviewed(api.patch(held, { metadata: { finalizers: ['example.com/hold'] } }))).toBe(false);
    expect(await isReviewed(api.patch(held, { metadata: { finalizers: null } }))).toBe(false);
    for (const patch of [
      { spec: { suspend: false } },
      { metadata: { labels: null } },
      { metadata: { annotations: { a: 'b' } } },
    ]) {
      expect(await isReviewed(api.patch(held, patch))).toBe(true);
    }
  });
});
