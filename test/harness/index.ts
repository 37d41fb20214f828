/**
 * A real control plane with simulated kubelets, for tests, the demo and benchmarks.
 *
 * In a test file, import from './vitest.ts', which adds `useCluster` to everything here:
 *
 *   const { cluster, api, berth } = useCluster({ berth: true });   // or berth: { args, config }; omit for no Berth
 *
 *   test('a Job that fits runs', async () => {
 *     await cluster.addNode({ name: 'a', gpu: 8 });
 *     await queues(cluster, { gpu: 8 });                           // flavor, ClusterQueue and LocalQueue "main"
 *     const train = await api.create(job({ name: 'train', pods: 2, gpu: 4 }));
 *     await eventually(async () => {
 *       expect(condition(await workloadOf(cluster, train), 'Admitted')?.status).toBe('True');
 *     });
 *     await cluster.kubelet.finishJob(train);
 *     expect(cluster.unschedulable).toEqual([]);
 *   });
 *
 * In a script: `const cluster = await startCluster()`, `await startBerth(cluster)`, and `await cluster.stop()`.
 * Unit tests import './builders.ts' alone. docs/development.md lists the back ends, variables and pod annotations.
 */
export { Api, ApiError, ignore, type Json } from './api.ts';
export { Berth, type BerthOptions, startBerth } from './berth.ts';
export * from './builders.ts';
export { ROOT } from './child.ts';
export { type CliResult, cli } from './cli.ts';
export { BACKEND, BERTH_NAMESPACE, Cluster, type ClusterOptions, type Identity, startCluster } from './cluster.ts';
export { eventually, until } from './eventually.ts';
export { installCrds, readCrds, readManifests } from './manifests.ts';
export { claimPort } from './ports.ts';
export { condition, podsOf, queues, workloadOf } from './queues.ts';
