/** Reads a cluster that may be half swapped, where one kind that cannot be read must not hide the others. */
import type { KubeObject, ObjectRef, Resource } from '../../api/meta.ts';
import type { Selection } from '../../kube/client.ts';
import { hasStatus, isNotFound, mayHaveLanded, messageOf } from '../../kube/errors.ts';
import type { Session } from '../cluster/session.ts';

/** Undefined always means "not known". A kind that is not served has no objects. */
export class Reader {
  readonly session: Session;
  /** What the API server failed to give, and why. */
  readonly errors = new Map<string, string>();

  constructor(session: Session) {
    this.session = session;
  }

  get hasSeenAll(): boolean {
    return this.errors.size + this.session.unseen.size === 0;
  }

  list<T extends KubeObject>(resource: Resource<T>, selection: Selection = {}): Promise<T[] | undefined> {
    return this.gather(resource, (object) => [object], selection);
  }

  /** Keeps of each page only what `pick` returns. */
  gather<T extends KubeObject, U>(
    resource: Resource<T>,
    pick: (object: T) => U[],
    selection: Selection = {},
  ): Promise<U[] | undefined> {
    return this.#read(resource, async () => {
      const picked: U[] = [];
      for await (const { items } of this.session.client.pages(resource, selection)) picked.push(...items.flatMap(pick));
      return picked;
    });
  }

  /** Like `gather`, but settles for the user's own namespace. */
  async gatherMost<T extends KubeObject, U>(resource: Resource<T>, pick: (object: T) => U[]): Promise<U[]> {
    const { unseen, namespace } = this.session;
    const all = await this.gather(resource, pick);
    if (all || !unseen.has(resource.plural)) return all ?? [];
    const own = await this.gather(resource, pick, { namespace });
    if (own && unseen.delete(resource.plural)) unseen.add(`${resource.plural} of other namespaces`);
    return own ?? [];
  }

  /** Those of the named objects that exist. */
  named<T extends KubeObject>(resource: Resource<T>, refs: readonly ObjectRef[]): Promise<T[] | undefined> {
    return this.#read(resource, async () => {
      const found = await Promise.all(refs.map((ref) => this.session.client.get(resource, ref)));
      return found.filter((object) => object !== undefined);
    });
  }

  async #read<U>(resource: Resource, read: () => Promise<U[]>): Promise<U[] | undefined> {
    const { plural } = resource;
    try {
      return await read();
    } catch (error) {
      if (hasStatus(error, 403)) {
        // A user without rights is refused even a kind that is not there.
        if (!(await this.session.discovery).serves(resource)) return [];
        this.session.unseen.add(plural);
        return undefined;
      }
      if (isNotFound(error)) return [];
      // A dead conversion webhook shows as a 500, a time-out, or a 429 from a cache that cannot fill.
      if (!mayHaveLanded(error) && !hasStatus(error, 429)) throw error;
      this.errors.set(plural, messageOf(error));
      return undefined;
    }
  }
}
