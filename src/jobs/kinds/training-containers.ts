/**
 * What a TrainJob changes in its runtime's containers. Little of it bears on a decision, but after a swap back Kueue
 * stops a job whose Workload lacks any of it.
 */
import type { Container, ResourceRequirements } from '../../api/core.ts';
import { parseNanos, type Quantity, type ResourceList } from '../../api/quantity.ts';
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

/** From Trainer 2.3, `resourcesPerNode` is laid over the runtime's resources key by key. Before, it replaced them. */
export function asTrainer(container: Container, trainer: Trainer): Container {
  const { image = container.image, command, args } = trainer;
  const resources = merged(container.resources, trainer.resourcesPerNode);
  const env = withVariables(container, trainer.env);
  return { ...container, image, resources, env, ...(command && { command }), ...(args && { args }) };
}

/** Without an `mlPolicy`, Trainer 2.3 ignores `resourcesPerNode` and 2.2 does not, so it may only raise an amount. */
export function raisingOnly({ resources }: Container, trainer: Trainer): Trainer {
  const raised = (field: 'requests' | 'limits'): ResourceList | undefined => {
    const isMore = ([name, amount]: [string, Quantity]): boolean =>
      (parseNanos(amount) ?? 0n) >= (parseNanos(resources?.[field]?.[name] ?? 0) ?? 0n);
    const given = trainer.resourcesPerNode?.[field];
    return given && Object.fromEntries(Object.entries(given).filter(isMore));
  };
  const resourcesPerNode = trainer.resourcesPerNode && { requests: raised('requests'), limits: raised('limits') };
  return { ...trainer, resourcesPerNode };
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
