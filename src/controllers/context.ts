import type { Logger } from 'pino';
import type { Core, CoreEvent } from '../admission/index.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Recorder } from '../kube/events.ts';
import type { Workers } from '../kube/workers/work-queue.ts';
import type { Metrics } from '../metrics/index.ts';
import type { Caches } from '../watch/caches.ts';
import type { Settings } from './settings.ts';

/** What the reconcilers of one term of leadership share. */
export interface Context {
  readonly client: KubeClient;
  readonly caches: Caches;
  readonly core: Core;
  readonly workers: Workers;
  readonly recorder: Recorder;
  readonly metrics: Metrics;
  readonly settings: Settings;
  readonly log: Logger;
  now(): number;
  /** Tells the core of an event, and asks for a scheduling pass. */
  apply(event: CoreEvent): void;
  /** Asks for a scheduling pass. */
  schedule(): void;
}
