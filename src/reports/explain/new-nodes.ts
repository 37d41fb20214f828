/** What the autoscalers can add for a Workload's pods, and what would let them add more. */
import type { Cause } from '../../admission/flavors/causes.ts';
import { type Demand, LONG_SHOT_AFTER_MS } from '../../admission/headroom/source.ts';
import type { WorkloadInfo } from '../../admission/queues/workload-info.ts';
import type { State } from '../../admission/state/state.ts';
import { NODE_GROUPS } from '../../api/keys.ts';
import { timestamp } from '../../api/meta.ts';
import { lacksHeadroom } from '../../api/phrases.ts';
import { resultOf } from '../../fit/model/task.ts';
import type { PodSetHeadroom } from '../explanation.ts';
import { counted, some } from '../job-ref.ts';
import { span } from '../status/summary.ts';
import { supplierOf } from '../view/flavor-sources.ts';
import { type FlavorSource, type Headroom, headroomOf } from '../view/headroom.ts';

/** For each pod set of a gang that has started, and counts on new nodes. */
export function awaitedBy(state: State, { key }: WorkloadInfo, now: number): PodSetHeadroom[] {
  const demands = state.scaleUps.booked(key);
  if (demands.length === 0) return [];
  const headroom = resultOf(headroomOf(state, now));
  return demands.map((demand) => {
    const pods = `${counted(demand.count, 'pod')} of pod set ${JSON.stringify(demand.name)}`;
    const message = `${pods} ${demand.count === 1 ? 'needs a new node' : 'need new nodes'}`;
    return podSetHeadroom(state, headroom, demand, message, now);
  });
}

/** For a pod set that the nodes have refused, if an autoscaler has anything to do with it. */
export function shortfallOf(state: State, cause: Extract<Cause, { kind: 'nodes' }>, now: number): PodSetHeadroom[] {
  const { podSet: name, flavor = '', gang } = cause;
  const shape = gang.shapes[gang.names.indexOf(name)];
  if (!shape || !gang.shortfall) return [];
  const flavors = flavor.split('+').flatMap((each) => state.catalog.flavors.get(each) ?? []);
  return [podSetHeadroom(state, resultOf(headroomOf(state, now)), { name, shape, flavors }, gang.shortfall, now)];
}

function podSetHeadroom(
  { scaleUps }: State,
  headroom: Headroom,
  demand: Omit<Demand, 'count'>,
  message: string,
  now: number,
): PodSetHeadroom {
  const names = demand.flavors.map(({ metadata }) => metadata.name);
  const sources = scaleUps.sources.offersTo(demand).map(({ source, offer }): FlavorSource => {
    const { message: why = '', until = 0, isPassing = true } = scaleUps.stockOuts.find(source.title, demand, now) ?? {};
    const avoided = now < until ? { why, until: timestamp(until), isPassing } : undefined;
    return { ...headroom.supplying(supplierOf(source, offer, demand.flavors), names), avoided };
  });
  return { flavor: names.join('+') || undefined, podSet: demand.name, message, sources };
}

export function headroomRemedies(shortfalls: readonly PodSetHeadroom[], now: number): string[] {
  const remedies = shortfalls.flatMap(({ flavor, message, sources }) => {
    // A job that has to respect another's hold is not helped by more headroom.
    if (!lacksHeadroom(message)) return [];
    const open = sources.filter(({ halt, avoided, knownBy }) => !halt && !avoided && knownBy !== 'nothing');
    const limited = open.filter(({ resources }) => resources.length > 0);
    const limits = limited.every(({ autoscaler }) => autoscaler === 'karpenter') ? 'limits' : 'maximum';
    const titles = limited.map(({ title }) => title).slice(0, 3);
    return [
      ...sources.flatMap((source) => lateRemedy(source, now)),
      ...(titles.length > 0 ? [`Have the ${limits} of ${titles.join(' or ')} raised`] : []),
      ...untiedRemedy(flavor, sources),
    ];
  });
  return [...new Set(remedies)];
}

function lateRemedy({ title, halt, avoided }: FlavorSource, now: number): string[] {
  if (halt) return [halt.isStockOut ? `Wait until ${title} can add nodes again` : `Have ${title} mended: ${halt.why}`];
  if (avoided?.isPassing === false) return [`Check the pods' size, selectors and tolerations against ${title}`];
  return avoided ? [`Wait for ${span(Date.parse(avoided.until) - now)}: then one job tries ${title} again`] : [];
}

/** The annotation rules out every group that it does not list. */
function untiedRemedy(flavor: string | undefined, sources: readonly FlavorSource[]): string[] {
  const untied = sources.filter(({ knownBy, canGrow }) => knownBy === 'nothing' && canGrow).map(({ title }) => title);
  if (untied.length === 0) return [];
  return [
    `Once it has waited for ${span(LONG_SHOT_AFTER_MS)}, it may try ${some(untied)}`,
    `Have the groups of flavor ${flavor} listed in its annotation ${NODE_GROUPS}, so that no job waits to find out`,
  ];
}
