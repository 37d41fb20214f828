/** Ordinary uses of the library. This is compiled, never run. */
import type * as k8s from '@kubernetes/client-node';
import { FitChecker } from '../../../src/fit/index.ts';

declare const nodes: k8s.V1Node[];
declare const pods: k8s.V1Pod[];
declare const storage: (k8s.V1PersistentVolume | k8s.V1StorageClass)[];
declare const job: k8s.V1Job;
declare const limits: k8s.V1LimitRangeItem[];
declare const runtimeClass: k8s.V1RuntimeClass;
declare const priorityClass: k8s.V1PriorityClass;

const fit = new FitChecker({ nodes, pods, storage });
fit.checkGang([{ template: job.spec?.template }], { limits, runtimeClass, priorityClass });
fit.setNode({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'a' } });
fit.setPod({ metadata: { name: 'a', annotations: { a: 'b' } }, spec: { containers: [] } });
fit.setStorage({ kind: 'StorageClass', metadata: { name: 'a' }, provisioner: 'x' });
fit.checkGang([
  { template: { spec: { containers: [{ name: 'a', command: ['a'], resources: { limits: { cpu: 1 } } }] } } },
]);
// @ts-expect-error A name is a string.
fit.setNode({ metadata: { name: 1 } });
// @ts-expect-error Containers are a list.
fit.checkGang([{ template: { spec: { containers: 'a' } } }]);
