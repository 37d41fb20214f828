/** Node groups and NodePools, as text. */
import { ELASTIC, NODE_GROUPS } from '../../api/keys.ts';
import { isExtendedResource } from '../../api/pod-requests.ts';
import { counted, some } from '../../reports/job-ref.ts';
import { span } from '../../reports/status/summary.ts';
import type { KnownBy } from '../../reports/view/flavor-sources.ts';
import type {
  AutoscalerStatusView,
  FlavorHeadroom,
  FlavorSource,
  ResourceHeadroom,
} from '../../reports/view/headroom.ts';
import { columns, type Line } from '../terminal.ts';
import { readable } from './amounts.ts';

const GROUNDS: Record<KnownBy, string> = {
  annotation: `listed in ${NODE_GROUPS}`,
  nodes: 'known by its nodes',
  naming: 'known by its name',
  requirements: 'known by its requirements',
  unlabelled: 'the flavor takes any node',
  likeness: 'a guess from the nodes whose group cannot be told',
  guess: 'a guess, as nothing rules it out',
  nothing: 'a long shot, as nothing ties it to the flavor',
};

export function groundsOf({ knownBy }: FlavorSource): string {
  return GROUNDS[knownBy];
}

/** In one line: how much can still come, and how that is known. */
export function sourceText(source: FlavorSource): string {
  const { title, avoided, statusAgeSeconds: age } = source;
  const [booked, coming] = [amountsText(source, 'booked'), amountsText(source, 'coming')];
  const parts = [
    `${title} can add ${spareText(source)}`,
    booked && `${booked} booked`,
    coming && `${coming} on the way`,
  ];
  const status = age === undefined ? '' : `; status ${span(age * 1000)} old`;
  return `${[...parts, avoided && 'avoided for now'].filter(Boolean).join('; ')} (${groundsOf(source)}${status})`;
}

export function headroomLines({ elastic, sources, unknownGroups }: FlavorHeadroom): Line[] {
  const unknown: Line[] =
    unknownGroups.length > 0
      ? [[['yellow', `${NODE_GROUPS} lists ${some(unknownGroups)}, but there is no such group`]]]
      : [];
  if (elastic !== undefined)
    return [
      [`${elastic ? 'Any node may come' : 'No new node is counted on'}, as it is annotated ${ELASTIC}=${elastic}`],
    ];
  if (sources.length === 0) return [['No node group or NodePool adds such nodes'], ...unknown];
  return [...sources.flatMap(sourceLines), ...unknown];
}

export function statusLine({ state, ageSeconds }: AutoscalerStatusView): Line {
  const age = ageSeconds === undefined ? 'gives no time' : `is ${span(ageSeconds * 1000)} old`;
  const status = "Cluster Autoscaler's status";
  if (state === 'stale') return [['yellow', `${status} ${age}, so it is taken to be gone, and its groups to be fixed`]];
  if (state === 'unreadable') return [['yellow', `${status} cannot be read, so any node is taken to be able to come`]];
  return [['dim', `${status} ${age}`]];
}

function sourceLines(source: FlavorSource): Line[] {
  const { title, standing, halt, avoided, nodeSize } = source;
  const rows: [label: string, text: string | undefined][] = [
    ['Can add', `${spareText(source)}: ${halt?.why ?? standing}`],
    ['Booked', amountsText(source, 'booked')],
    ['On the way', amountsText(source, 'coming')],
    ['Avoided', avoided && `until ${avoided.until}: ${avoided.why}`],
    ['New node', nodeSize?.map(({ resource, amount }) => amountText(resource, amount)).join(', ')],
  ];
  const details = rows.flatMap(([label, text]): Line[] => (text ? [[['dim', label], text]] : []));
  return [['From ', ['bold', title], ` (${groundsOf(source)})`], ...columns(details).map((row) => ['  ', ...row])];
}

function spareText(source: FlavorSource): string {
  if (source.canGrow) return amountsText(source, 'spare') || 'any number of nodes';
  return source.halt ? 'nothing for now' : 'nothing';
}

/** A pool's limits, or a group's nodes with the first of their resources. Empty if all are 0. */
function amountsText(
  { autoscaler, resources, nodeSize }: FlavorSource,
  field: Exclude<keyof ResourceHeadroom, 'resource'>,
): string {
  const rows = resources.filter((row) => row[field] !== '0');
  // Until a node's size is known, what is booked of CPU and memory is only a lower bound.
  const devices = field === 'booked' && !nodeSize ? rows.filter(({ resource }) => isExtendedResource(resource)) : [];
  const texts = (devices.length > 0 ? devices : rows).map((row) => amountText(row.resource, row[field]));
  return autoscaler === 'karpenter' ? some(texts) : texts.slice(0, 2).join(' with ');
}

function amountText(resource: string, amount: string): string {
  const text = readable(resource, amount);
  return resource === 'nodes' ? counted(Number(text), 'node') : `${text} ${resource}`;
}
