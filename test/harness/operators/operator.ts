import type { Json } from '../api.ts';
import type { LooseKind } from '../loose-crd.ts';
import type { Client } from './client.ts';

/** A stand-in for another project's operator. */
export interface Operator {
  name: string;
  crds: LooseKind[];
  /** The names of the operators whose kinds it creates. */
  needs?: string[];
  controllers: Controller[];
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
