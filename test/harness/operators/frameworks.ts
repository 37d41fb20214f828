/** The operators of the frameworks for machine learning and data. */
import type { LooseKind } from '../loose-crd.ts';
import { appWrappers } from './app-wrapper.ts';
import { mpiJobs } from './mpi.ts';
import type { Controller, Operator } from './operator.ts';
import { rayClusters } from './ray-cluster.ts';
import { rayJobs } from './ray-job.ts';
import { rayServices } from './ray-service.ts';
import { sparkApplications, sparkDrivers } from './spark.ts';
import { trainingJobs } from './training.ts';

export const FRAMEWORK_OPERATORS: Operator[] = [
  operator('kuberay', 'ray.io', 'v1', [rayClusters, rayJobs, rayServices]),
  operator('training-operator', 'kubeflow.org', 'v1', trainingJobs),
  operator('mpi-operator', 'kubeflow.org', 'v2beta1', [mpiJobs]),
  operator('spark-operator', 'sparkoperator.k8s.io', 'v1beta2', [sparkApplications, sparkDrivers]),
  operator('appwrapper', 'workload.codeflare.dev', 'v1beta2', [appWrappers]),
];

function operator(name: string, group: string, version: string, controllers: Controller[]): Operator {
  const crds = [...new Set(controllers.map(({ kind }) => kind))].map(
    (kind): LooseKind => ({ group, version, kind, plural: `${kind.toLowerCase()}s`, namespaced: true }),
  );
  return { name, crds, controllers };
}
