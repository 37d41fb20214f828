/**
 * What a TrainJob changes in its runtime's containers. Little of it bears on a decision, but after a swap back Kueue
 * stops a job whose Workload lacks any of it.
 */
import type { Container, ResourceRequirements } from '../../api/core.ts';
import { nonEmpty } from '../templates.ts';
import { merged, mergedBy } from './strategic-merge.ts';

const TRAINER_PORT = 29500;

export interface Trainer {
  image?: string;
  command?: string[];
  args?: string[];
  env?: Container['env'];
  numNodes?: number;
  resourcesPerNode?: ResourceRequirements;
}

export interface Initializer {
  storageUri?: string;
  env?: Container['env'];
  secretRef?: { name?: string };
}

interface Written extends Container {
  envFrom?: object[];
  volumeMounts?: { mountPath: string }[];
}

export function asTrainer(container: Container, trainer: Trainer): Container {
  const { image = container.image, resourcesPerNode: resources = container.resources, command, args } = trainer;
  const env = withVariables(container, trainer.env);
  return { ...container, image, resources, env, ...(command && { command }), ...(args && { args }) };
}

export function asInitializer(container: Written, { storageUri, env = [], secretRef }: Initializer): Written {
  const location = storageUri === undefined ? [] : [{ name: 'STORAGE_URI', value: storageUri }];
  const envFrom = secretRef ? [...(container.envFrom ?? []), { secretRef }] : container.envFrom;
  return { ...container, env: withVariables(container, [...location, ...env]), envFrom };
}

/** Trainer's own port has no name, and replaces the first that has its number or no name either. */
export function withTrainerPort(container: Container): Container {
  const at = container.ports?.findIndex((port) => port.containerPort === TRAINER_PORT || !('name' in port)) ?? -1;
  return at < 0 ? container : { ...container, ports: container.ports?.with(at, { containerPort: TRAINER_PORT }) };
}

export function patchedContainers(base: Written[] | undefined, patch: Written[] | undefined): Written[] | undefined {
  return mergedBy('name', base, patch, (old, entry) => ({
    ...merged(old, entry),
    env: mergedBy('name', old.env, entry.env),
    volumeMounts: mergedBy('mountPath', old.volumeMounts, entry.volumeMounts),
  }));
}

function withVariables({ env = [] }: Container, more: Container['env'] = []): Container['env'] {
  return nonEmpty([...new Map([...env, ...more].map((each) => [each.name, each])).values()]);
}
