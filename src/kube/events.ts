import { randomBytes } from 'node:crypto';
import type { Logger } from 'pino';
import { apiVersionOf, type KubeObject, type Resource, timestamp } from '../api/meta.ts';
import type { KubeClient } from './client.ts';
import { isNotFound, messageOf } from './errors.ts';
import { type Workers, type WorkQueue, WritePriority } from './workers/work-queue.ts';

export type EventType = 'Normal' | 'Warning';

export interface KubeEvent extends KubeObject {
  involvedObject: { apiVersion: string; kind: string; name: string; namespace?: string; uid?: string };
  type: EventType;
  reason: string;
  message: string;
  count: number;
  firstTimestamp: string;
  lastTimestamp: string;
  source: { component: string };
  reportingComponent: string;
}

export const EVENTS: Resource<KubeEvent> = {
  group: '',
  version: 'v1',
  kind: 'Event',
  plural: 'events',
  namespaced: true,
};

/** Occurrences of the same event, which share one Event object. */
interface Series {
  readonly event: KubeEvent;
  created: boolean;
}

export const MAX_BACKLOG = 1000;
const MAX_REMEMBERED = 4096;
const MAX_MESSAGE_BYTES = 1024;
const BACKLOG_KEY = 'backlog';

/** Writes Events when nothing more urgent is waiting. They are a courtesy: one that fails or overflows is dropped. */
export class Recorder {
  readonly #client: KubeClient;
  readonly #component: string;
  readonly #log: Logger;
  readonly #now: () => number;
  readonly #queue: WorkQueue;
  /** Least recently seen first. */
  readonly #recent = new Map<string, Series>();
  /** Oldest first. `#sheddable` is its Normal part. */
  readonly #backlog = new Set<Series>();
  readonly #sheddable = new Set<Series>();

  constructor(client: KubeClient, workers: Workers, o: { component: string; log: Logger; now?: () => number }) {
    this.#client = client;
    this.#component = o.component;
    this.#log = o.log;
    this.#now = o.now ?? Date.now;
    // One key for the whole backlog, so that an Event that is shed leaves nothing behind in the work queue.
    this.#queue = workers.queue('events', () => this.#writeOldest());
  }

  record(resource: Resource, object: KubeObject, type: EventType, reason: string, message: string): void {
    const { name, namespace, uid } = object.metadata;
    const involvedObject = { apiVersion: apiVersionOf(resource), kind: resource.kind, name, namespace, uid };
    const series = this.#seriesOf({ involvedObject, type, reason, message: truncate(message) });
    series.event.count++;
    series.event.lastTimestamp = timestamp(this.#now());
    this.#backlog.add(series);
    if (type === 'Normal') this.#sheddable.add(series);
    if (this.#backlog.size > MAX_BACKLOG) this.#takeFirstOf(this.#sheddable.size > 0 ? this.#sheddable : this.#backlog);
    this.#queue.add(BACKLOG_KEY, WritePriority.event);
  }

  #seriesOf(facts: Pick<KubeEvent, 'involvedObject' | 'type' | 'reason' | 'message'>): Series {
    const key = JSON.stringify(facts);
    const series = this.#recent.get(key) ?? { event: this.#newEvent(facts), created: false };
    this.#recent.delete(key);
    this.#recent.set(key, series);
    if (this.#recent.size > MAX_REMEMBERED) this.#recent.delete(this.#recent.keys().next().value ?? key);
    return series;
  }

  #newEvent(facts: Pick<KubeEvent, 'involvedObject' | 'type' | 'reason' | 'message'>): KubeEvent {
    const { name, namespace } = facts.involvedObject;
    const stem = name.slice(0, 200).replace(/[.-]+$/, '');
    const now = timestamp(this.#now());
    return {
      // The server wants the Events of cluster-scoped objects in `default`.
      metadata: { name: `${stem}.${randomBytes(8).toString('hex')}`, namespace: namespace || 'default' },
      ...facts,
      count: 0,
      firstTimestamp: now,
      lastTimestamp: now,
      source: { component: this.#component },
      reportingComponent: this.#component,
    };
  }

  #takeFirstOf(set: Set<Series>): Series | undefined {
    const [series] = set;
    if (!series) return undefined;
    this.#backlog.delete(series);
    this.#sheddable.delete(series);
    return series;
  }

  async #writeOldest(): Promise<void> {
    const series = this.#takeFirstOf(this.#backlog);
    if (!series) return;
    if (this.#backlog.size > 0) this.#queue.add(BACKLOG_KEY, WritePriority.event);
    try {
      await this.#write(series);
    } catch (error) {
      const { involvedObject, reason } = series.event;
      this.#log.debug({ involvedObject, reason, error: messageOf(error) }, 'dropped an event');
    }
  }

  async #write(series: Series): Promise<void> {
    const { event } = series;
    if (series.created) {
      try {
        await this.#client.patch(EVENTS, event.metadata, { count: event.count, lastTimestamp: event.lastTimestamp });
        return;
      } catch (error) {
        // Events expire, and a create that failed may or may not have landed.
        if (!isNotFound(error)) throw error;
      }
    }
    series.created = true;
    await this.#client.create(EVENTS, event);
  }
}

/** Cuts at a character boundary. */
function truncate(message: string): string {
  if (Buffer.byteLength(message) <= MAX_MESSAGE_BYTES) return message;
  const room = new Uint8Array(MAX_MESSAGE_BYTES - 3);
  const { written } = new TextEncoder().encodeInto(message, room);
  return `${Buffer.from(room.buffer, 0, written).toString()}...`;
}
