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

  /** Those of the named objects that exist. */
  named<T extends KubeObject>(resource: Resource<T>, refs: readonly ObjectRef[]): Promise<T[] | undefined> {
    return this.#read(resource, async () => {
      const found = await Promise.all(refs.map((ref) => this.session.client.get(resource, ref)));
      return found.filter((object) => object !== undefined);
    });
  }

  async #read<U>({ plural }: Resource, read: () => Promise<U[]>): Promise<U[] | undefined> {
    try {
      return await this.session.ifAllowed(plural, read());
    } catch (error) {
      if (isNotFound(error)) return [];
      // A dead conversion webhook shows as a 500, a time-out, or a 429 from a cache that cannot fill.
      if (!mayHaveLanded(error) && !hasStatus(error, 429)) throw error;
      this.errors.set(plural, messageOf(error));
      return undefined;
    }
  }
}
