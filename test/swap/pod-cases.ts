/** The kinds that are held by scheduling gates. */
import { expect } from 'vitest';
import { condition, eventually, type Json, pod } from '../harness/index.ts';
import { CHECKED } from './job-cases.ts';
import { type Case, K, PATIENCE, type Scene } from './scene.ts';

const LWS = 'leaderworkerset.sigs.k8s.io';
const template = (app: string): Json => ({
  metadata: { labels: { app } },
  spec: pod({ cpu: 1, spec: { restartPolicy: 'Always' } }).spec,
});
const app = (s: Scene, kind: string, name: string, replicas: number): Promise<Json> =>
  s.submit('apps/v1', kind, name, { replicas, selector: { matchLabels: { app: name } }, template: template(name) });
const member = (s: Scene, group: string, index: number, options: Json = {}): Promise<Json> =>
  s.pod(`${group}-${index}`, {
    labels: { [`${K}/pod-group-name`]: group },
    annotations: { [`${K}/pod-group-total-count`]: '2' },
    ...options,
  });

async function replace(s: Scene, victim: Json): Promise<void> {
  await s.api.delete(victim);
  await eventually(async () => (await s.api.find(victim))?.metadata.uid !== victim.metadata.uid, PATIENCE);
}

/** An edit passes the new controller's webhook, which must leave the template as it is or every pod would restart. */
async function relabel(s: Scene, parent: Json): Promise<void> {
  const { spec } = await s.api.get(parent);
  expect((await s.api.patch(parent, { metadata: { labels: { edited: 'yes' } } })).spec).toEqual(spec);
}

export const POD_CASES: Record<string, Case> = {
  async pods(s) {
    await s.open(1);
    const first = await s.pod('first');
    await s.pods('first', 'Running');
    await s.shows(await s.pod('next'), { QuotaReserved: 'False' });
    return async () => {
      await s.cluster.kubelet.finish(first);
      await s.shows(first, { Finished: 'True/Succeeded' });
      await s.pods('next', 'Running');
      await eventually(async () => expect((await s.api.get(first)).metadata.finalizers).toBeUndefined(), PATIENCE);
    };
  },

  async groups(s) {
    await s.open(3);
    const [done, failed] = await Promise.all([member(s, 'first', 0), member(s, 'first', 1, { cpu: 2 })]);
    await s.pods('first', 'Running', 'Running');
    await s.cluster.kubelet.finish(failed, 'Failed');
    await s.shows(done, { WaitingForReplacementPods: 'True' });
    await s.shows((await Promise.all([0, 1].map((index) => member(s, 'next', index))))[0], { QuotaReserved: 'False' });
    await member(s, 'half', 0);
    return async () => {
      const replacement = await member(s, 'first', 2, { cpu: 2 });
      await s.shows(done, { WaitingForReplacementPods: 'False' });
      for (const each of [done, replacement]) await s.cluster.kubelet.finish(each);
      await s.shows(done, { Finished: 'True/Succeeded' });
      await s.pods('next', 'Running', 'Running');
      await s.shows(await member(s, 'half', 1), { QuotaReserved: 'False' });
    };
  },

  async evicting(s) {
    await s.open(2);
    const victims = await Promise.all(
      [0, 1].map((index) =>
        member(s, 'low', index, { terminateFor: 'forever', spec: { terminationGracePeriodSeconds: 3600 } }),
      ),
    );
    await s.pods('low', 'Running', 'Running');
    const high = await s.job('high', { pods: 2, priorityClass: 'high' });
    await s.pods('low', 'Ending', 'Ending');
    const workload = await s.shows(victims[0], { Evicted: 'True/Preempted', QuotaReserved: 'True' });
    return async () => {
      await s.shows(high, { QuotaReserved: 'False' });
      for (const victim of victims) await s.cluster.kubelet.finish(victim, 'Failed');
      await s.pods('high', 'Running', 'Running');
      await s.shows(workload, { QuotaReserved: 'False', WaitingForReplacementPods: 'True' });
      await s.cluster.kubelet.finishJob(high);
      await Promise.all([2, 3].map((index) => member(s, 'low', index)));
      await s.pods('low', 'Running', 'Running');
    };
  },

  async gated(s) {
    await s.open(3, { ...CHECKED, flavor: 'racks' });
    const podAnnotations = { [`${K}/podset-required-topology`]: 'rack' };
    const [lead] = await Promise.all([0, 1].map((index) => member(s, 'group', index, { podAnnotations })));
    const single = await s.pod('single');
    for (const each of [lead, single]) await s.shows(each, { QuotaReserved: 'True' });
    return async () => {
      for (const each of [lead, single]) await s.answer(each, 'Ready');
      for (const { spec } of await s.pods('', 'Running', 'Running', 'Running'))
        expect(spec.nodeSelector['kubernetes.io/hostname']).toBe(spec.nodeName);
    };
  },

  async deployment(s) {
    await s.open(2);
    const web = await app(s, 'Deployment', 'web', 3);
    const [waiting, running] = await s.pods('web', 'Gated', 'Running', 'Running');
    await s.shows(waiting, { QuotaReserved: 'False' });
    return async () => {
      await relabel(s, web);
      await replace(s, running);
      await s.pods('web', 'Gated', 'Running', 'Running');
    };
  },

  async statefulset(s) {
    await s.open(3);
    const held = await app(s, 'StatefulSet', 'held', 1);
    await s.pods('held', 'Running');
    await s.api.patch(held, { spec: { replicas: 0 } });
    await s.shows(held, { QuotaReserved: 'False/OnHold' });
    const first = await app(s, 'StatefulSet', 'first', 2);
    const [victim] = await s.pods('first', 'Running', 'Running');
    await s.shows(await app(s, 'StatefulSet', 'next', 2), { QuotaReserved: 'False' });
    await s.pods('next', 'Gated');
    return async () => {
      await relabel(s, first);
      await replace(s, victim);
      await s.pods('first', 'Running', 'Running');
      await s.api.patch(held, { spec: { replicas: 1 } });
      await s.pods('held', 'Running');
      await s.api.patch(first, { spec: { replicas: 0 } });
      await s.shows(first, { QuotaReserved: 'False/OnHold' }, (status) => expect(status.admission).toBeUndefined());
      await s.pods('next', 'Running', 'Running');
    };
  },

  async scaled(s) {
    await s.open(5);
    const [grown, shrunk] = [await app(s, 'StatefulSet', 'grown', 2), await app(s, 'StatefulSet', 'shrunk', 2)];
    await s.pods('', ...Array(4).fill('Running'));
    // Kueue, whose Workloads show no NodesFit, cannot scale a StatefulSet that runs.
    const step = condition(await s.shows(grown, { PodsReady: 'True' }), 'NodesFit') ? 1 : 0;
    await s.api.patch(grown, { spec: { replicas: 2 + step } });
    await s.api.patch(shrunk, { spec: { replicas: 2 - step } });
    await s.pods('grown', ...Array(2 + step).fill('Running'));
    await s.pods('shrunk', ...Array(2 - step).fill('Running'));
    return async () => {
      for (const name of [`grown-${1 + step}`, 'shrunk-0']) {
        await replace(s, await s.api.get('Pod', name, s.namespace));
        await s.pods('', ...Array(4).fill('Running'));
      }
      for (const each of [grown, shrunk]) await s.shows(each, { Admitted: 'True', PodsReady: 'True' });
    };
  },

  async lws(s) {
    await s.open(2);
    const leaderWorkerTemplate = { size: 2, leaderTemplate: template('leader'), workerTemplate: template('worker') };
    const set = await s.submit('leaderworkerset.x-k8s.io/v1', 'LeaderWorkerSet', 'set', {
      replicas: 1,
      rolloutStrategy: { type: 'RollingUpdate' },
      startupPolicy: 'LeaderCreated',
      leaderWorkerTemplate,
    });
    // The operator's part: a StatefulSet of leaders, and one of workers for each leader.
    const make = (
      { apiVersion, kind, metadata }: Json,
      name: string,
      source: Json,
      annotations: Json,
      start: number,
    ) => {
      const labels = {
        ...source.metadata.labels,
        [`${LWS}/name`]: 'set',
        [`${LWS}/group-index`]: '0',
        [`${LWS}/worker-index`]: `${start}`,
      };
      const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
      return s.api.create({
        apiVersion: 'apps/v1',
        kind: 'StatefulSet',
        metadata: { name, namespace: s.namespace, labels: { [`${LWS}/name`]: 'set' }, ownerReferences },
        spec: {
          ordinals: { start },
          selector: { matchLabels: labels },
          template: {
            spec: source.spec,
            metadata: { labels, annotations: { ...source.metadata.annotations, ...annotations } },
          },
        },
      });
    };
    const { leaderTemplate, workerTemplate } = set.spec.leaderWorkerTemplate;
    await make(set, 'set', leaderTemplate, {}, 0);
    await make((await s.pods('set', 'Running'))[0], 'set-0', workerTemplate, { [`${LWS}/leader-name`]: 'set-0' }, 1);
    const [, worker] = await s.pods('set', 'Running', 'Running');
    return async () => {
      await relabel(s, set);
      await replace(s, worker);
      await s.pods('set', 'Running', 'Running');
    };
  },
};
