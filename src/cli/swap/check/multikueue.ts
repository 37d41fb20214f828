/** Whether the cluster sends jobs to others. */
import { checkNamesOf, MULTIKUEUE_CONTROLLER } from '../../../admission/index.ts';
import { ADMISSION_CHECKS, CLUSTER_QUEUES, type ClusterQueue, WORKLOADS } from '../../../api/kueue/index.ts';
import { apiVersionOf } from '../../../api/meta.ts';
import { customResource } from '../../../jobs/kinds/declaring.ts';
import { targetsOf, titleOf } from '../kubectl.ts';
import { type CheckContext, type Finding, finding } from './finding.ts';
import type { Setup } from './queues.ts';

export const MULTIKUEUE_RESOURCES = ['MultiKueueConfig', 'MultiKueueCluster'].map((kind) =>
  customResource(apiVersionOf(WORKLOADS), kind, false),
);

export async function multiKueueFindings({ reader, shell }: CheckContext, { catalog }: Setup): Promise<Finding[]> {
  const checks = [
    ...catalog.admissionChecks.values().filter(({ spec }) => spec?.controllerName === MULTIKUEUE_CONTROLLER),
  ];
  const isMulti = (name: string): boolean => checks.some(({ metadata }) => metadata.name === name);
  const queues = [...catalog.clusterQueues.values().filter(({ spec = {} }) => checkNamesOf(spec).some(isMulti))];
  const lists = MULTIKUEUE_RESOURCES.map(async (resource) => targetsOf(resource, await reader.list(resource)));
  const objects = [...targetsOf(ADMISSION_CHECKS, checks), ...(await Promise.all(lists)).flat()].filter(
    ({ object }) => !object.metadata.deletionTimestamp,
  );
  const keeping = (object: ClusterQueue, stays: (name: string) => boolean): string => {
    const admissionChecks = object.spec?.admissionChecksStrategy?.admissionChecks?.filter(({ name }) => stays(name));
    const admissionChecksStrategy = admissionChecks?.length ? { admissionChecks } : null;
    return shell.patch({ resource: CLUSTER_QUEUES, object }, { spec: { admissionChecksStrategy } });
  };
  return [
    ...finding('multikueue-queues', 'blocker', targetsOf(CLUSTER_QUEUES, queues).map(titleOf), {
      message: 'ClusterQueues send jobs to other clusters, which Berth does not do; they would admit nothing',
      remedy: 'Stay with Kueue, or let their jobs finish and take the check off, so that new ones run here.',
      commands: queues.map((queue) => keeping(queue, (name) => !isMulti(name))),
      undo: queues.map((queue) => keeping(queue, () => true)),
    }),
    ...finding('multikueue-setup', 'blocker', objects.map(titleOf), {
      message: 'The cluster is set up to manage others through MultiKueue, which Berth does not do',
      remedy: 'Stay with Kueue, or save and delete these once no queue uses them.',
      ...shell.shelve(objects, 'kueue-multikueue.yaml'),
    }),
  ];
}
