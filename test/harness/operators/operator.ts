import type { Api, Json } from '../api.ts';
import type { LooseKind } from '../loose-crd.ts';
import type { Client } from './client.ts';

/** A stand-in for another project's operator. */
export interface Operator {
  name: string;
  crds: LooseKind[];
  /** The names of the operators whose kinds it creates. */
  needs?: string[];
  controllers: Controller[];
  webhooks?: Webhook[];
}

export interface Controller {
  kind: string;
  /** The other kinds that `reconcile` reads. */
  reads: string[];
  /**
   * Called for each object that is not being deleted, whenever any object of these kinds changes. So it must write
   * nothing once all is as it should be. It reads a cache, which lags as a real operator's does.
   */
  reconcile(object: Json, client: Client): Promise<unknown>;
}

export interface WebhookRule {
  type: 'Mutating' | 'Validating';
  group: string;
  /** The plural. */
  resource: string;
  operations: ('CREATE' | 'UPDATE')[];
  /** Only objects that have this label are reviewed. */
  label?: string;
}

export interface Webhook extends WebhookRule {
  /** Throws to refuse the request. A mutating one changes `object` in place. */
  review(object: Json, context: { old: Json | undefined; api: Api }): unknown;
}
