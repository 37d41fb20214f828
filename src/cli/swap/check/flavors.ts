/** Each flavor as Berth would treat it. */
import { type Elasticity, elasticityOf, flavorNamesOf } from '../../../admission/index.ts';
import { ELASTIC, FIT_MODE } from '../../../api/keys.ts';
import { RESOURCE_FLAVORS, type ResourceFlavor } from '../../../api/kueue/index.ts';
import { matchesSelector } from '../../../api/selectors.ts';
import type { FlavorSource } from '../../../reports/view/headroom.ts';
import { groundsOf } from '../../views/headroom.ts';
import { typeOf } from '../kubectl.ts';
import type { Autoscalers } from './autoscalers.ts';
import { type CheckContext, type Finding, finding } from './finding.ts';
import type { Setup } from './queues.ts';

interface Capacity {
  readonly capacity: 'fixed' | 'elastic' | 'unknown';
  readonly reason: 'annotation' | 'check' | 'cluster-autoscaler' | 'karpenter' | 'default' | 'unseen';
  readonly message: string;
  /** The node groups and NodePools that may add its nodes, where they decide. */
  readonly sources?: readonly Pick<FlavorSource, 'name' | 'autoscaler' | 'knownBy' | 'canGrow' | 'standing' | 'halt'>[];
}

/** A flavor has one row for each way in which its ClusterQueues treat it. */
export interface FlavorRow extends Capacity {
  readonly name: string;
  /** Null if they were not seen. */
  readonly nodes: number | null;
  readonly clusterQueues: readonly string[];
}

const UNSEEN: Capacity = { capacity: 'unknown', reason: 'unseen', message: 'not every autoscaler could be looked for' };
const NO_NODES: Capacity = { ...UNSEEN, message: 'its node groups cannot be told without seeing the nodes' };
const WHY_FIXED: Record<string, string> = {
  current: 'no node group adds its nodes',
  stale: "Cluster Autoscaler's status is too old",
};
const SHOWN_SOURCES = 2;

export function flavorRows({ catalog, hasAllAutoscalers }: Setup, autoscalers: Autoscalers): FlavorRow[] {
  return [...catalog.flavors].flatMap(([name, flavor]) => {
    const selector = { matchLabels: flavor.spec?.nodeLabels };
    const nodes =
      autoscalers.nodes?.filter(({ metadata }) => matchesSelector(selector, metadata.labels)).length ?? null;
    const capacityIn = (queue: string): Capacity =>
      hasAllAutoscalers ? capacityOf(elasticityOf([flavor], queue, catalog), flavor, autoscalers) : UNSEEN;
    const users = [...catalog.clusterQueues].flatMap(([queue, { spec = {} }]) =>
      flavorNamesOf(spec).includes(name) ? queue : [],
    );
    const alike = users.length > 0 ? [...Map.groupBy(users, (queue) => capacityIn(queue).message).values()] : [[]];
    return alike.map((clusterQueues) => ({ name, ...capacityIn(clusterQueues[0] ?? ''), nodes, clusterQueues }));
  });
}

export function flavorFindings({ shell }: CheckContext, { catalog }: Setup, rows: readonly FlavorRow[]): Finding[] {
  const bare = rows
    .filter(({ capacity, sources }) => capacity === 'fixed' && !sources)
    .filter(({ nodes, clusterQueues }) => nodes === 0 && clusterQueues.length > 0)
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

function capacityOf(elasticity: Elasticity, { metadata }: ResourceFlavor, autoscalers: Autoscalers): Capacity {
  const capacity = elasticity.kind === 'fixed' ? 'fixed' : 'elastic';
  if (elasticity.kind !== 'headroom' && elasticity.by === 'annotation')
    return { capacity, reason: 'annotation', message: `annotated ${ELASTIC}=${metadata.annotations?.[ELASTIC]}` };
  if (elasticity.kind === 'open')
    return { capacity, reason: 'check', message: `AdmissionCheck ${elasticity.provisioner} provisions its nodes` };
  const { status, nodes, headroom } = autoscalers;
  if (status?.state === 'current' && !nodes) return NO_NODES;
  const sources = headroom.get(metadata.name)?.sources ?? [];
  if (sources.length > 0) return bySources(sources);
  const message = WHY_FIXED[status?.state ?? ''] ?? 'no autoscaler was found for it';
  return { capacity: 'fixed', reason: 'default', message };
}

/** A flavor is fixed for as long as none of its sources can grow, long shots apart. */
function bySources(sources: readonly FlavorSource[]): Capacity {
  const rank = ({ canGrow, knownBy }: FlavorSource): number => 2 * Number(knownBy === 'nothing') + Number(!canGrow);
  const sorted = sources.toSorted((a, b) => rank(a) - rank(b));
  const growing = sorted.find((source) => rank(source) === 0);
  const texts = sorted.map((source) => {
    if (source.knownBy === 'nothing') return `${source.title} is ${groundsOf(source)}`;
    const grounds = source.name ? ` (${groundsOf(source)})` : '';
    return `${source.title}${grounds}: ${source.halt?.why ?? source.standing}`;
  });
  const more = texts.length > SHOWN_SOURCES ? [`and ${texts.length - SHOWN_SOURCES} more`] : [];
  return {
    capacity: growing ? 'elastic' : 'fixed',
    reason: (growing ?? (sorted[0] as FlavorSource)).autoscaler,
    message: [...texts.slice(0, SHOWN_SOURCES), ...more].join('; '),
    sources: sorted.map(({ name, autoscaler, knownBy, canGrow, standing, halt }) => ({
      name,
      autoscaler,
      knownBy,
      canGrow,
      standing,
      halt,
    })),
  };
}
