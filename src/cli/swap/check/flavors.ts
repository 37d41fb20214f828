/** Each flavor as Berth would treat it. */
import { type Elasticity, elasticityOf, flavorNamesOf } from '../../../admission/index.ts';
import { AUTOSCALER_STATUS } from '../../../api/autoscaling.ts';
import { NODES } from '../../../api/core.ts';
import { ELASTIC, FIT_MODE } from '../../../api/keys.ts';
import { RESOURCE_FLAVORS, type ResourceFlavor } from '../../../api/kueue/index.ts';
import { keyOf } from '../../../api/meta.ts';
import { matchesSelector } from '../../../api/selectors.ts';
import { typeOf } from '../kubectl.ts';
import { type CheckContext, type Finding, finding } from './finding.ts';
import type { Setup } from './queues.ts';

interface Capacity {
  readonly capacity: 'fixed' | 'elastic' | 'unknown';
  readonly reason: 'annotation' | 'check' | 'cluster-autoscaler' | 'karpenter' | 'default' | 'unseen';
  readonly message: string;
}

/** A flavor has one row for each way in which its ClusterQueues treat it. */
export interface FlavorRow extends Capacity {
  readonly name: string;
  /** Null if they were not seen. */
  readonly nodes: number | null;
  readonly clusterQueues: readonly string[];
}

const UNSEEN: Capacity = { capacity: 'unknown', reason: 'unseen', message: 'not every autoscaler could be looked for' };

export async function flavorRows(
  { reader }: CheckContext,
  { catalog, hasAllAutoscalers }: Setup,
): Promise<FlavorRow[]> {
  const nodeLabels = await reader.gather(NODES, ({ metadata }) => [metadata.labels ?? {}], { metadataOnly: true });
  return [...catalog.flavors].flatMap(([name, flavor]) => {
    const selector = { matchLabels: flavor.spec?.nodeLabels };
    const nodes = nodeLabels?.filter((labels) => matchesSelector(selector, labels)).length ?? null;
    const capacityIn = (queue: string): Capacity =>
      hasAllAutoscalers ? capacityOf(elasticityOf([flavor], queue, catalog), flavor, catalog) : UNSEEN;
    const users = [...catalog.clusterQueues].flatMap(([queue, { spec = {} }]) =>
      flavorNamesOf(spec).includes(name) ? queue : [],
    );
    const alike = users.length > 0 ? [...Map.groupBy(users, (queue) => capacityIn(queue).message).values()] : [[]];
    return alike.map((clusterQueues) => ({ name, ...capacityIn(clusterQueues[0] ?? ''), nodes, clusterQueues }));
  });
}

export function flavorFindings({ shell }: CheckContext, { catalog }: Setup, rows: readonly FlavorRow[]): Finding[] {
  const bare = rows
    .filter(({ capacity, nodes, clusterQueues }) => capacity === 'fixed' && nodes === 0 && clusterQueues.length > 0)
    .flatMap(({ name }) => catalog.flavors.get(name)?.metadata ?? [])
    .filter(({ annotations }) => annotations?.[FIT_MODE] !== 'off');
  const annotate = (name: string, value: string | undefined): string =>
    shell.kubectl('annotate', typeOf(RESOURCE_FLAVORS), name, '--overwrite', `${ELASTIC}${value ? `=${value}` : '-'}`);
  return finding(
    'flavor-without-nodes',
    'warning',
    bare.map(({ name }) => `ResourceFlavor ${name}`),
    {
      message: 'Fixed flavors have no nodes, so their jobs would be Never and, under enforce, would not start',
      remedy: 'Add nodes or mend their nodeLabels. If an autoscaler adds the nodes, say so.',
      commands: bare.map(({ name }) => annotate(name, 'true')),
      undo: bare.map(({ name, annotations }) => annotate(name, annotations?.[ELASTIC])),
    },
  );
}

function capacityOf(elasticity: Elasticity, { metadata }: ResourceFlavor, catalog: Setup['catalog']): Capacity {
  const capacity = elasticity.kind === 'fixed' ? 'fixed' : 'elastic';
  if (elasticity.kind === 'headroom')
    return catalog.hasAutoscaler
      ? { capacity, reason: 'cluster-autoscaler', message: `ConfigMap ${keyOf(AUTOSCALER_STATUS)} exists` }
      : { capacity, reason: 'karpenter', message: 'Karpenter can launch its nodes' };
  const reason = elasticity.by;
  if (reason === 'annotation')
    return { capacity, reason, message: `annotated ${ELASTIC}=${metadata.annotations?.[ELASTIC]}` };
  if (elasticity.kind === 'open')
    return { capacity, reason: 'check', message: `AdmissionCheck ${elasticity.provisioner} provisions its nodes` };
  return { capacity, reason: 'default', message: 'no autoscaler was found for it' };
}
