/**
 * The sentences of a Workload's status that programs read: Kueue's tools, a new leader, and `berth wait`, which has no
 * more than a tenant's rights. Each is built and recognised here, and nowhere else.
 *
 * A status outlives its writer, so a pattern also accepts Kueue's wording and that of earlier releases. Each pattern
 * spans several words and a name is one word, so nothing can change a meaning by what it is called.
 */

const NAME = String.raw`[^\s,;]+`;

// A preemption. Kueue's tools look for the preemptor's UID in this very format.

const PREEMPTION_CAUSES = {
  InClusterQueue: 'prioritization in the ClusterQueue',
  InCohortReclamation: 'reclamation within the cohort',
  InCohortFairSharing: 'Fair Sharing within the cohort',
  InCohortReclaimWhileBorrowing: 'reclamation within the cohort while borrowing',
} as const;
const PREEMPTED =
  /^Preempted to accommodate a workload \(UID: ([^,)]+)[^)]*\)(?: due to ([^;]+)(?:; preemptor path: \S*\/(\S+);)?)?/;

/** A path lists the cohorts from the root down, and then the ClusterQueue. */
export function preemptedFor(
  preemptor: { uid: string; jobUid: string | undefined; path: readonly string[] },
  reason: keyof typeof PREEMPTION_CAUSES,
  victimPath: readonly string[],
): string {
  const { uid, jobUid = 'UNKNOWN', path } = preemptor;
  const paths = `preemptor path: /${path.join('/')}; preemptee path: /${victimPath.join('/')}`;
  return `Preempted to accommodate a workload (UID: ${uid}, JobUID: ${jobUid}) due to ${PREEMPTION_CAUSES[reason]}; ${paths}`;
}

/** The preemptor's UID and ClusterQueue, and the cause in words. */
export function preemptionIn(
  message = '',
): { uid: string; why: string | undefined; clusterQueue: string | undefined } | undefined {
  const [, uid, why, clusterQueue] = PREEMPTED.exec(message) ?? [];
  return uid === undefined ? undefined : { uid, why, clusterQueue };
}

// An eviction that is over. The message keeps its time, which the condition loses when it turns False.

export function pastEviction(message: string, at: string): string {
  return `Before it got quota again: ${message}; at ${at}`;
}

/** Kueue gives no time. */
export function pastEvictionIn(text: string): { message: string; at: string | undefined } | undefined {
  const [, message, at] = /^(?:Before it got quota again|Previously): (.*?)(?:; at (\S+Z))?$/s.exec(text) ?? [];
  return message === undefined ? undefined : { message, at };
}

// A deactivation.

export function deactivated(cause: string | undefined): string {
  return `The workload is deactivated${cause === undefined ? '' : `: ${cause}`}`;
}

/** Empty if a user deactivated the Workload. */
export function deactivationCauseIn(message: string): string {
  return message.replace(/^The workload is deactivated:? ?/, '');
}

// A queue that takes no Workloads.

type QueueKind = 'LocalQueue' | 'ClusterQueue';

export function missingQueue(kind: QueueKind, name: string): string {
  return `${kind} ${name} doesn't exist`;
}

export function inactiveQueue(kind: QueueKind, name: string): string {
  return `${kind} ${name} is inactive`;
}

export function unnamedQueue(label: string): string {
  return `No LocalQueue is named: give the job the label ${label}`;
}

export function namesNoQueue(message: string): boolean {
  return /^(?:(?:Local|Cluster)Queue \S* doesn't exist|No LocalQueue is named)/.test(message);
}

// No flavor for a pod set, followed by the causes.

const NO_FLAVOR = new RegExp(`(?:^|; )(?:no flavor can take|couldn't assign flavors to) pod set ${NAME}: `);

export function noFlavorFor(podSet: string, causes: string): string {
  return `no flavor can take pod set ${podSet}: ${causes}`;
}

/** Only this kind of refusal keeps the rest of a StrictFIFO queue waiting. */
export function findsNoFlavor(message: string): boolean {
  return NO_FLAVOR.test(message);
}

// Causes that pass when other Workloads end.

export const QUOTA_WITHHELD = 'the unused quota is kept for a Workload that is ahead of it';

export function quotaInUse(resource: string, flavor: string, missing: string): string {
  return `insufficient unused quota for ${resource} in flavor ${flavor}, ${missing} more needed`;
}

export function lacksQuota(message: string): boolean {
  return /\b(?:insufficient unused quota for|the unused quota is kept for) /.test(message);
}

// Causes that last until the job or the cluster is changed.

export const NAMESPACE_NOT_SELECTED = "workload namespace doesn't match ClusterQueue selector";

/** Ends the message of a wait that Berth knows to be hopeless. */
export const HOPELESS = '; it cannot start until the job or the cluster is changed';

export function quotaTooSmall(resource: string, flavor: string, request: string, maximum: string): string {
  return `insufficient quota for ${resource} in flavor ${flavor}, request > maximum capacity (${request} > ${maximum})`;
}

export function uncoveredResource(resource: string): string {
  return `resource ${resource} unavailable in ClusterQueue`;
}

export function untoleratedTaint(taint: string, flavor: string): string {
  return `untolerated taint ${taint} in flavor ${flavor}`;
}

export function affinityMismatch(flavor: string): string {
  return `flavor ${flavor} doesn't match node affinity`;
}

const LASTING_CAUSES = [
  String.raw`insufficient quota for ${NAME} in flavor ${NAME}, [^,;]*> maximum capacity \([^)]*\)`,
  uncoveredResource(NAME),
  untoleratedTaint('[^,;]*', NAME),
  affinityMismatch(NAME),
  // Only Kueue gives these.
  `Flavor ${NAME} (?:does not support|supports only) TopologyAwareScheduling`,
  `Flavor ${NAME} does not contain the requested level`,
];
const ONLY_LASTING_CAUSES = new RegExp(`^(?:(?:${LASTING_CAUSES.join('|')})(?:, |$))+$`);
const NOT_SELECTED = new RegExp(`^${NAMESPACE_NOT_SELECTED}`, 'i');

/** Kueue has no words for a hopeless wait. Its causes tell, if no flavor of some pod set has one that could pass. */
export function isHopeless(message: string): boolean {
  return (
    NOT_SELECTED.test(message) ||
    message.endsWith(HOPELESS) ||
    message.split(NO_FLAVOR).some((causes) => ONLY_LASTING_CAUSES.test(causes))
  );
}

// Waiting for other Workloads.

export const AWAITING_VICTIMS =
  'waiting for preempted Workloads to stop; the quota and room that they release are kept for this one';

/** Kueue puts its sentence after the causes. */
export function awaitsVictims(message: string): boolean {
  return /(?:^|[.;] )(?:waiting for preempted Workloads to stop|Pending the preemption of)/.test(message);
}

export function behindHead(clusterQueue: string): string {
  return `waiting behind an earlier Workload in ClusterQueue ${clusterQueue}, which is StrictFIFO`;
}

export function isBehindHead(message: string): boolean {
  return message.startsWith('waiting behind an earlier Workload');
}

// Waiting for nodes, or for a namespace's ResourceQuota.

export function needsNodesInService(states: string): string {
  return `it needs nodes that are out of service: ${states}`;
}

export function awaitsNodesInService(message: string): boolean {
  return message.includes(needsNodesInService(''));
}

export function overResourceQuota(name: string, objection: string): string {
  return `ResourceQuota ${name} ${objection}`;
}

/** As `ResourceQuota NAME`. */
export function resourceQuotaIn(message: string): string | undefined {
  return /^ResourceQuota \S+/.exec(message)?.[0];
}

// Waiting for an autoscaler.

const SHORTFALL = String.raw`(?:no new node can take it|new nodes can take at most \d+ of its \d+ pods): `;
const LACKS_HEADROOM = new RegExp(`(?:^|: )${SHORTFALL}`);
const BY_FLAVOR = new RegExp(`[:,] flavor (${NAME}): `);
const STOCK_OUT =
  /(?:: |; )(node group \S+(?: in \S+)?|NodePool \S+|Cluster Autoscaler): it added no nodes for such pods \((.*?)\), (?:so it is avoided until (\S+Z)|and another job is trying it again)/gs;

export function tooFewNewNodes(taken: number, count: number, causes: string): string {
  return `${taken > 0 ? `new nodes can take at most ${taken} of its ${count} pods` : 'no new node can take it'}: ${causes}`;
}

export function lacksHeadroom(message: string): boolean {
  return LACKS_HEADROOM.test(message);
}

/** Follows the title of a source and a colon. Without `until`, that time is over. */
export function outOfStock(message: string, until: string | undefined): string {
  const outcome = until === undefined ? 'and another job is trying it again' : `so it is avoided until ${until}`;
  return `it added no nodes for such pods (${message}), ${outcome}`;
}

export interface ToldStockOut {
  readonly flavors: readonly string[];
  /** The source's title. */
  readonly source: string;
  readonly message: string;
  readonly until: string | undefined;
  /** All that is said of those flavors. */
  readonly cause: string;
}

/** In the causes for which no flavor can take a pod set. */
export function stockOutsIn(text: string): ToldStockOut[] {
  const [, ...parts] = text.includes('it added no nodes for such pods') ? text.split(BY_FLAVOR) : [];
  return parts.flatMap((cause, index) =>
    (index % 2 === 1 ? [...cause.matchAll(STOCK_OUT)] : []).map(([, source = '', message = '', until]) => ({
      flavors: parts[index - 1]?.split('+') ?? [],
      ...{ source, message, until, cause },
    })),
  );
}

export const AWAITING_AUTOSCALER = 'The job waits for an autoscaler to add nodes';

export function mayGetNodes(refusal: string): string {
  return `an autoscaler may add nodes; for now ${refusal}`;
}

export function countsOnNewNodes(message: string): boolean {
  return message === AWAITING_AUTOSCALER || message.includes(mayGetNodes(''));
}

export function noNodeComing(podSet: string, causes: string): string {
  return `no node is coming for pod set ${JSON.stringify(podSet)}: ${causes}`;
}

export function isRefusedNodes(message: string): boolean {
  return /: no node is coming for pod set "/.test(message);
}
