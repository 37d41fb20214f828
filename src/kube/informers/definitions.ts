import { EventEmitter, once } from 'node:events';
import type { Logger } from 'pino';
import type { KubeObject, Resource } from '../../api/meta.ts';
import type { KubeClient } from '../client.ts';
import { backOff, pause } from '../pacing.ts';
import { type Cache, type Definition, Informer } from './informer.ts';

export const DEFINITIONS: Resource = {
  group: 'apiextensions.k8s.io',
  version: 'v1',
  kind: 'CustomResourceDefinition',
  plural: 'customresourcedefinitions',
  namespaced: false,
};

/** A CRD is served a moment after it is stored. One that lacks our version never is, until it changes. */
const TRIES_PER_VERSION = 8;

/** Knows which CRDs exist from one watch of their names, so that a kind which is absent costs no request. */
export class Definitions {
  readonly #informer: Informer<KubeObject>;
  readonly #changes = new EventEmitter();

  constructor(client: KubeClient, log: Logger) {
    const project = ({ metadata: { name, uid, resourceVersion } }: KubeObject): KubeObject => ({
      metadata: { name, uid, resourceVersion },
    });
    this.#informer = new Informer(client, DEFINITIONS, { log, metadataOnly: true, project, isPatient: true });
    this.#informer.onChange((next) => next && this.#changes.emit(next.metadata.name));
  }

  /** It must have started before an informer that depends on it does. */
  get cache(): Cache {
    return this.#informer;
  }

  of({ plural, group }: Resource): Definition {
    const name = `${plural}.${group}`;
    const version = (): string | undefined => this.#informer.get(name)?.metadata.resourceVersion;
    const tried = { version: version(), times: 0 };
    return {
      exists: () => version() !== undefined,
      worthTrying: async (signal) => {
        const isFutile = version() === undefined || (version() === tried.version && tried.times >= TRIES_PER_VERSION);
        if (isFutile) await once(this.#changes, name, { signal });
        Object.assign(tried, { version: version(), times: version() === tried.version ? tried.times + 1 : 1 });
        await pause(backOff(tried.times, 50, 3000), signal);
      },
    };
  }
}

/** Puts off a watch that is of no use until one of these caches has an object. */
export function onceAnyExists(caches: readonly Pick<Informer<KubeObject>, 'size' | 'onChange'>[]): Definition {
  const changes = new EventEmitter();
  const exists = (): boolean => caches.some(({ size }) => size > 0);
  for (const cache of caches) cache.onChange(() => changes.emit('change'));
  return {
    exists,
    async worthTrying(signal) {
      while (!exists()) await once(changes, 'change', { signal });
    },
  };
}
