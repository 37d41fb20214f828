import type { Resource } from '../api/meta.ts';
import type { KubeClient } from './client.ts';

/** Kubernetes 1.28 and 1.29 serve the same document as a beta. */
const AGGREGATED = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .join();

interface Reply {
  items?: {
    metadata: { name?: string };
    versions?: {
      version: string;
      resources?: { resource: string; responseKind?: { kind: string }; scope: string; shortNames?: string[] }[];
    }[];
  }[];
}

type Served = Resource & { readonly names: readonly string[] };

/** The kinds that a cluster serves, in its order of preference. Any user may ask. */
export class Discovery {
  readonly #served: readonly Served[];

  private constructor(served: readonly Served[]) {
    this.#served = served;
  }

  static async of(client: KubeClient): Promise<Discovery> {
    const ask = (path: string): Promise<Reply> => client.request({ method: 'GET', path, accept: AGGREGATED });
    const groups = (await Promise.all([ask('/api'), ask('/apis')])).flatMap(({ items = [] }) => items);
    return new Discovery(
      groups.flatMap(({ metadata: { name: group = '' }, versions = [] }) =>
        versions.flatMap(({ version, resources = [] }) =>
          resources.map(({ resource: plural, responseKind: { kind } = { kind: '' }, scope, shortNames = [] }) => {
            const names = [plural, kind.toLowerCase(), ...shortNames];
            return { group, version, kind, plural, namespaced: scope === 'Namespaced', names };
          }),
        ),
      ),
    );
  }

  serves({ group, version, plural }: Resource): boolean {
    return this.#served.some((it) => it.group === group && it.version === version && it.plural === plural);
  }

  /** The kinds that kubectl would take `type` for: a kind, a plural or a short name, perhaps with its group. */
  named(type: string): Resource[] {
    const [name = '', ...rest] = type.toLowerCase().split('.');
    const suffix = rest.join('.');
    return this.#served.filter(
      ({ names, group, version }) =>
        names.includes(name) && (!suffix || `${group}.`.startsWith(`${suffix}.`) || suffix === `${version}.${group}`),
    );
  }
}
