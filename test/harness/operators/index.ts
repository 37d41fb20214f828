/**
 * Simulated operators of other projects' job kinds. They make the pods and write the status that the real ones would:
 *
 *   const { cluster, api } = useCluster({ operators: ['jobset'], berth: { config: { integrations } } });
 *
 * In a script: `startCluster({ definitions: operatorCrds() })`, and then `await simulateOperators(cluster)`.
 */
import { join } from 'node:path';
import { Api, type Json } from '../api.ts';
import type { Cluster } from '../cluster.ts';
import { looseCrd } from '../loose-crd.ts';
import { installCrds, readManifests } from '../manifests.ts';
import { FRAMEWORK_OPERATORS } from './frameworks.ts';
import { jobSetOperator } from './jobset.ts';
import { leaderWorkerSetOperator } from './leader-worker-set.ts';
import { Manager } from './manager.ts';
import type { Operator } from './operator.ts';
import { trainerOperator } from './train-job.ts';
import { serveWebhooks } from './webhooks.ts';

export const OPERATORS: Operator[] = [jobSetOperator, leaderWorkerSetOperator, trainerOperator, ...FRAMEWORK_OPERATORS];

const ALL = OPERATORS.map(({ name }) => name);

/** The operators of these names, and those that they need. */
export function operatorsNamed(names: string[]): Operator[] {
  const found = names.flatMap((name) => {
    const operator = OPERATORS.find((each) => each.name === name);
    if (!operator) throw new Error(`No operator is named "${name}". There are ${ALL.join(', ')}.`);
    return [...operatorsNamed(operator.needs ?? []), operator];
  });
  return [...new Set(found)];
}

/** The operators' own CRDs if $BERTH_UPSTREAM is set, and else stand-ins. */
export function operatorCrds(names: string[] = ALL, except: string[] = []): Json[] {
  const upstream = process.env.BERTH_UPSTREAM;
  return operatorsNamed(names)
    .flatMap(({ crds }) => crds)
    .filter(({ group, plural }) => !except.includes(`${plural}.${group}`))
    .flatMap((kind) =>
      upstream ? readManifests(join(upstream, `crds/jobs/${kind.group}_${kind.plural}.yaml`)) : [looseCrd(kind)],
    );
}

/**
 * Installs the CRDs that are missing, and runs the operators until the cluster stops. The garbage collector takes up
 * to 30 seconds to notice a kind that was not among the cluster's `definitions`. The operators named in `real` are
 * left to the caller.
 */
export async function simulateOperators(
  cluster: Cluster,
  names: string[] = ALL,
  real: string[] = [],
): Promise<Manager> {
  const { items } = await cluster.api.request('GET', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
    headers: { accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' },
  });
  const installed = (items ?? []).map(({ metadata }: Json) => metadata.name);
  await installCrds(cluster.api, operatorCrds(names, installed));
  const operators = operatorsNamed(names).filter(({ name }) => !real.includes(name));
  await Promise.all(operators.map(({ name, webhooks }) => webhooks && serveWebhooks(cluster, name, webhooks)));
  const controllers = operators.flatMap((operator) => operator.controllers);
  const manager = new Manager(new Api(cluster.backend.access), controllers);
  cluster.onStop(() => manager.stop());
  await manager.start();
  return manager;
}
