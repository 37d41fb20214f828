/**
 * What the controller's reason for a wait means, be it Berth's or Kueue's. Each pattern spans several words, and a name
 * is one word, so no flavor, queue, resource or taint can change a meaning by what it is called.
 */
import { HOPELESS } from '../../admission/queues/wait.ts';

const NAME = String.raw`[^\s,;]+`;
const NO_FLAVOR = new RegExp(`(?:^|; )couldn't assign flavors to pod set ${NAME}: `);
const INCURABLE = [
  String.raw`insufficient quota for ${NAME} in flavor ${NAME}, [^,;]*> maximum capacity \([^)]*\)`,
  `resource ${NAME} unavailable in ClusterQueue`,
  `untolerated taint [^,;]* in flavor ${NAME}`,
  `flavor ${NAME} doesn't match node affinity`,
  `Flavor ${NAME} (?:does not support|supports only) TopologyAwareScheduling`,
  `Flavor ${NAME} does not contain the requested level`,
];
const ALL_INCURABLE = new RegExp(`^(?:(?:${INCURABLE.join('|')})(?:, |$))+$`);

export function namesNoQueue(message: string): boolean {
  return /^(Local|Cluster)Queue \S* doesn't exist|^No LocalQueue is named/.test(message);
}

/** Kueue has no words for a hopeless wait. Its causes tell, if no flavor of some pod set has one that could pass. */
export function isHopeless(message: string): boolean {
  const isBarred = /^workload namespace doesn't match ClusterQueue selector/i.test(message);
  return (
    isBarred || message.endsWith(HOPELESS) || message.split(NO_FLAVOR).some((causes) => ALL_INCURABLE.test(causes))
  );
}

/** Only this kind of refusal keeps the rest of a StrictFIFO queue waiting. */
export function findsNoFlavor(message: string): boolean {
  return NO_FLAVOR.test(message);
}

export function isBehindHead(message: string): boolean {
  return message.startsWith('waiting behind an earlier Workload');
}

export function awaitsVictims(message: string): boolean {
  return message.includes('Pending the preemption of');
}

export function lacksQuota(message: string): boolean {
  return /insufficient unused quota|the unused quota is kept/.test(message);
}

export function awaitsNodesInService(message: string): boolean {
  return message.includes('nodes that are out of service');
}

export function resourceQuotaIn(message: string): string | undefined {
  return /^ResourceQuota \S+/.exec(message)?.[0];
}
