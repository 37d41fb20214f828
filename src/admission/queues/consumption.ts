/** Admission fair sharing: within a ClusterQueue, the LocalQueue that has lately used least goes first. */
import type { Configuration } from '../../api/configuration/index.ts';
import { own } from '../../api/meta.ts';
import { type Amounts, parseNanos, type Quantity } from '../../api/quantity.ts';
import { weightOf } from '../quota/cohorts.ts';
import { splitFlavorResource, type Usage } from '../quota/quota-tree.ts';
import type { Consumption, LocalQueueInfo } from './queue-info.ts';
import type { Queues } from './queues.ts';

type Settings = NonNullable<Configuration['admissionFairSharing']>;

export class ConsumptionMeter {
  readonly #settings: Settings | undefined;
  readonly #queues: Queues;
  readonly #onChange: (localQueue: LocalQueueInfo) => void;
  /** LocalQueues whose weight or ClusterQueue may be new. */
  readonly #reconfigured = new Set<LocalQueueInfo>();
  #sampleAt = 0;

  constructor(settings: Settings | undefined, queues: Queues, onChange: (localQueue: LocalQueueInfo) => void) {
    this.#settings = settings;
    this.#queues = queues;
    this.#onChange = onChange;
  }

  /** When the next sample is due. */
  get dueAt(): number {
    if (!this.#settings) return Infinity;
    return this.#reconfigured.size > 0 ? 0 : this.#sampleAt;
  }

  /** Call after a LocalQueue or its ClusterQueue was edited. */
  reconfigured(localQueue: LocalQueueInfo): void {
    if (this.#settings) this.#reconfigured.add(localQueue);
  }

  sample(now: number): void {
    const settings = this.#settings;
    if (!settings || now < this.dueAt) return;
    const isAll = now >= this.#sampleAt;
    if (isAll) this.#sampleAt = Infinity;
    for (const localQueue of isAll ? this.#queues.localQueues.values() : this.#reconfigured) {
      const was = localQueue.consumption;
      const known = localQueue.queue?.object ? (was ?? stored(localQueue, now)) : undefined;
      const isDue = known && now >= known.at + settings.usageSamplingInterval;
      this.#set(localQueue, isDue ? decayed(known, localQueue, settings, now) : known, settings);
      const sampledAt = localQueue.consumption?.at ?? Infinity;
      this.#sampleAt = Math.min(this.#sampleAt, sampledAt + settings.usageSamplingInterval);
    }
    this.#reconfigured.clear();
  }

  /** A new reservation counts at once, as if it had been held for one interval. Call before it is charged. */
  enter(localQueue: LocalQueueInfo, usage: Usage, now: number): void {
    const settings = this.#settings;
    if (!settings || !localQueue.consumption) return;
    const next = decayed(localQueue.consumption, localQueue, settings, now);
    addShare(next.amounts, usage, alpha(settings, settings.usageSamplingInterval));
    this.#set(localQueue, next, settings);
  }

  /** Takes back what is left of the charge for a reservation that was entered at that time and never written. */
  refund(localQueue: LocalQueueInfo, usage: Usage, enteredAt: number): void {
    const settings = this.#settings;
    if (!settings || !localQueue.consumption) return;
    const { at } = localQueue.consumption;
    const amounts = new Map(localQueue.consumption.amounts);
    // Samples since then have counted it as admitted, too.
    const sampled = alpha(settings, at - enteredAt);
    addShare(amounts, usage, -(sampled + (1 - sampled) * alpha(settings, settings.usageSamplingInterval)));
    this.#set(localQueue, { amounts, at }, settings);
  }

  #set(localQueue: LocalQueueInfo, consumption: Consumption | undefined, { resourceWeights }: Settings): void {
    // Weights are per core and per byte.
    const weighted = [...(consumption?.amounts ?? [])].map(
      ([name, amount]) => (own(resourceWeights, name) ?? 1) * (name === 'cpu' ? amount / 1000 : amount),
    );
    const weight = weightOf(localQueue.object?.spec?.fairSharing);
    localQueue.recentUsage = !consumption ? 0 : weight === 0 ? Infinity : weighted.reduce((a, b) => a + b, 0) / weight;
    const isRanked = localQueue.queue?.spec.admissionScope?.admissionMode === 'UsageBasedAdmissionFairSharing';
    const weightedUsage = isRanked ? localQueue.recentUsage : 0;
    if (consumption !== localQueue.consumption) this.#onChange(localQueue);
    localQueue.consumption = consumption;
    if (weightedUsage === localQueue.weightedUsage) return;
    localQueue.weightedUsage = weightedUsage;
    localQueue.queue?.pendingQueue.reorder();
  }
}

/** The history survives a restart in the LocalQueue's status. */
function stored({ object }: LocalQueueInfo, now: number): Consumption {
  const { consumedResources = {}, lastUpdate = '' } = object?.status?.fairSharing?.admissionFairSharingStatus ?? {};
  const amounts = new Map(Object.entries(consumedResources).map(([name, amount]) => [name, exactAmount(name, amount)]));
  return { amounts, at: Math.min(Date.parse(lastUpdate) || now, now) };
}

function exactAmount(resource: string, quantity: Quantity): number {
  return Math.max(0, Number(parseNanos(quantity) ?? 0n)) / (resource === 'cpu' ? 1e6 : 1e9);
}

function decayed(
  { amounts, at }: Consumption,
  localQueue: LocalQueueInfo,
  settings: Settings,
  now: number,
): Consumption {
  if (settings.usageHalfLifeTime === 0) return { amounts: new Map(), at: now };
  const share = alpha(settings, now - at);
  const next = new Map([...amounts].map(([name, amount]) => [name, (1 - share) * amount]));
  addShare(next, localQueue.usage.admitted, share);
  return { amounts: next, at: now };
}

function alpha({ usageHalfLifeTime }: Settings, elapsedMs: number): number {
  return usageHalfLifeTime === 0 ? 0 : 1 - 0.5 ** (Math.max(0, elapsedMs) / usageHalfLifeTime);
}

function addShare(amounts: Amounts, usage: Usage, share: number): void {
  for (const [flavorResource, amount] of share !== 0 ? usage : []) {
    const [, resource] = splitFlavorResource(flavorResource);
    amounts.set(resource, Math.max(0, (amounts.get(resource) ?? 0) + share * amount));
  }
}
