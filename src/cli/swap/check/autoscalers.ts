/** The autoscalers as the controller would read them. */
import { Core } from '../../../admission/index.ts';
import { AUTOSCALER_STATUS } from '../../../api/autoscaling.ts';
import { defaultConfiguration } from '../../../api/configuration/index.ts';
import { CONFIG_MAPS, NODES, type Node } from '../../../api/core.ts';
import { ELASTIC, NODE_GROUPS } from '../../../api/keys.ts';
import { RESOURCE_FLAVORS } from '../../../api/kueue/index.ts';
import { keyOf } from '../../../api/meta.ts';
import { readySources } from '../../../reports/allowances.ts';
import { some } from '../../../reports/job-ref.ts';
import { span } from '../../../reports/status/summary.ts';
import type { AutoscalerStatusView, FlavorHeadroom, FlavorSource } from '../../../reports/view/headroom.ts';
import { viewOf } from '../../../reports/view/index.ts';
import { projectNode } from '../../../watch/projections.ts';
import { tuningOf } from '../../cluster/policy.ts';
import { typeOf } from '../kubectl.ts';
import { type CheckContext, type Finding, finding } from './finding.ts';
import type { Setup } from './queues.ts';

export interface Autoscalers {
  readonly status: AutoscalerStatusView | undefined;
  /** By flavor. Pods are not read, so nothing is booked. */
  readonly headroom: ReadonlyMap<string, FlavorHeadroom | undefined>;
  /** Undefined if they were not seen. Without an autoscaler, they have only their metadata. */
  readonly nodes: readonly Node[] | undefined;
}

export async function readAutoscalers({ reader, berth }: CheckContext, setup: Setup): Promise<Autoscalers> {
  const { catalog, autoscalerStatus } = setup;
  const metadataOnly = !autoscalerStatus && catalog.nodePools.size === 0;
  const nodes = await reader.gather(NODES, (node) => [projectNode(node)], { metadataOnly });
  if (metadataOnly) return { status: undefined, headroom: new Map(), nodes };
  const now = Date.now();
  const core = new Core({ ...tuningOf(berth.installation?.args ?? []), config: defaultConfiguration() });
  for (const [key, object] of catalog.flavors) core.apply({ kind: 'ResourceFlavor', key, object }, now);
  for (const [key, object] of catalog.nodePools) core.apply({ kind: 'NodePool', key, object }, now);
  core.apply({ kind: 'AutoscalerStatus', key: keyOf(AUTOSCALER_STATUS), object: autoscalerStatus }, now);
  for (const object of nodes ?? []) core.apply({ kind: 'Node', key: object.metadata.name, object }, now);
  readySources(core, now);
  const view = viewOf(core, now);
  const headroom = new Map(view.flavors().map(({ flavor, headroom }) => [flavor, headroom]));
  return { status: view.autoscalerStatus(), headroom, nodes };
}

export function autoscalerFindings(context: CheckContext, setup: Setup, autoscalers: Autoscalers): Finding[] {
  const { status: { state, ageSeconds = 0 } = {}, headroom, nodes } = autoscalers;
  const configMap = `ConfigMap ${keyOf(AUTOSCALER_STATUS)}`;
  const { namespace = '', name } = AUTOSCALER_STATUS;
  const show = context.shell.kubectl('-n', namespace, 'get', typeOf(CONFIG_MAPS), name, '-o', 'yaml');
  const unknown = [...headroom].flatMap(([flavor, each]) =>
    each?.unknownGroups.length ? `ResourceFlavor ${flavor}: ${some(each.unknownGroups)}` : [],
  );
  return [
    ...finding(
      'autoscaler-status-stale',
      'warning',
      state === 'stale' ? [`${configMap}, written ${span(ageSeconds * 1000)} ago`] : [],
      {
        message: "Cluster Autoscaler's status is too old to count, so no job would wait for it to add nodes",
        remedy: 'If the autoscaler was removed, delete the ConfigMap. If not, find out why it has stopped.',
      },
    ),
    ...finding('autoscaler-status-unreadable', 'warning', state === 'unreadable' ? [configMap] : [], {
      message: "Cluster Autoscaler's status cannot be read, so jobs would start whether or not nodes can come",
      remedy: `See what it holds. Annotate the flavors that cannot grow ${ELASTIC}=false.`,
      commands: [show],
    }),
    ...(nodes ? untiedFindings(context, setup, headroom) : []),
    ...finding('node-group-unknown', 'warning', unknown, {
      message: `${NODE_GROUPS} lists groups that Cluster Autoscaler's status does not have`,
      remedy: "Mend the annotation. The groups' names are in the status.",
      commands: [show],
    }),
  ];
}

/** A command lists the groups that count at once for its flavor already, so it only rules out the long shots. */
function untiedFindings({ shell }: CheckContext, { catalog }: Setup, headroom: Autoscalers['headroom']): Finding[] {
  const groupsOf = (flavor: string): FlavorHeadroom['sources'] =>
    headroom.get(flavor)?.sources.filter(({ autoscaler }) => autoscaler === 'cluster-autoscaler') ?? [];
  const isTied = ({ knownBy }: FlavorSource): boolean => knownBy !== 'nothing' && knownBy !== 'guess';
  const isOwned = (source: FlavorSource): boolean => isTied(source) && source.knownBy !== 'unlabelled';
  const owned = new Set([...headroom.keys()].flatMap(groupsOf).flatMap((it) => (isOwned(it) ? it.name : [])));
  const untiedOf = (flavor: string): string[] =>
    groupsOf(flavor).flatMap((it) => (it.name && !isTied(it) && !owned.has(it.name) ? it.name : []));
  const flavors = [...catalog.flavors.keys()].filter((flavor) => untiedOf(flavor).length > 0);
  const annotate = (flavor: string, change: string): string =>
    shell.kubectl('annotate', typeOf(RESOURCE_FLAVORS), flavor, '--overwrite', NODE_GROUPS + change);
  const listOf = (flavor: string): string => {
    const counted = groupsOf(flavor).filter((it) => isTied(it) || (it.knownBy === 'guess' && !owned.has(it.name)));
    return [...new Set(counted.map(({ name }) => name))].join();
  };
  const listable = flavors.filter(listOf);
  return finding(
    'node-group-untied',
    'warning',
    flavors.map((flavor) => `ResourceFlavor ${flavor}: ${some(untiedOf(flavor))}`),
    {
      message:
        'Nothing ties some empty node groups to a flavor, so jobs of these flavors would try them, perhaps in vain',
      remedy: `List each flavor's groups in ${NODE_GROUPS}. The commands have those that count now: first add the empty ones that are the flavor's, and drop any that are not. Annotate a flavor that has none ${ELASTIC}=false.`,
      commands: listable.map((flavor) => annotate(flavor, `=${listOf(flavor)}`)),
      undo: listable.map((flavor) => annotate(flavor, '-')),
    },
  );
}
