import { sameJson } from '../../api/json.ts';
import type { KubeObject, ObjectMeta, Resource } from '../../api/meta.ts';
import type { KubeClient } from '../client.ts';
import { isAlreadyExists, isConflict, isNotFound } from '../errors.ts';

export interface Lease extends KubeObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export const LEASES: Resource<Lease> = {
  group: 'coordination.k8s.io',
  version: 'v1',
  kind: 'Lease',
  plural: 'leases',
  namespaced: true,
};

export interface LockOptions {
  namespace: string;
  name: string;
  identity: string;
  leaseDurationMs: number;
}

/** How the identity of each of Berth's replicas begins. Kueue's begins with a host name, which has no slash. */
export const OWN_HOLDER = 'berth/';

/** Lease annotation: the time of a release, a space, and what the holder left for its successor. */
const HANDOVER = 'berth.dev/handover';

/** Lease annotation: the holder, a space, and the resources that it cannot watch. */
const FAILING_WATCHES = 'berth.dev/blind';
/** Lease annotation: a replica that offers to take over from such a holder. The holder's next write removes it. */
const SUCCESSOR = 'berth.dev/successor';
const NO_NOTES = { [HANDOVER]: undefined, [FAILING_WATCHES]: undefined, [SUCCESSOR]: undefined };

export interface Held {
  kind: 'held';
  sentAt: number;
  /** What the holder just before us left, if it released the Lease. */
  handover: string | undefined;
  /** A replica that has offered to take over. */
  successor: string | undefined;
}

/** Times are on the monotonic clock. `raced` means that the Lease changed under us and must be read again. */
export type LeaseAttempt = Held | { kind: 'taken'; holder: string; seeksSuccessor: boolean } | { kind: 'raced' };

/** A Lease used as client-go uses it. Another holder expires when we have seen no change for its stated duration. */
export class LeaseLock {
  readonly #client: KubeClient;
  readonly #options: LockOptions;
  #lease: Lease | undefined;
  #changedAt = 0;

  constructor(client: KubeClient, options: LockOptions) {
    this.#client = client;
    this.#options = options;
  }

  /** Acquires or renews. While we hold the Lease, that is one write and no read. */
  async acquire(failingWatches: readonly string[] = []): Promise<LeaseAttempt> {
    if (this.#isOurs()) {
      const attempt = await this.#write(failingWatches);
      if (attempt.kind === 'held') return attempt;
    }
    await this.#read();
    const { holderIdentity: holder, leaseDurationSeconds = 0 } = this.#lease?.spec ?? {};
    const live = performance.now() < this.#changedAt + leaseDurationSeconds * 1000;
    if (holder && !this.#isOurs() && live)
      return { kind: 'taken', holder, seeksSuccessor: holderSeeksSuccessor(this.#lease) };
    return this.#write(failingWatches);
  }

  /** Offers to take over, if the holder's watches still fail. */
  async volunteer(): Promise<void> {
    const lease = await this.#client.get(LEASES, this.#options);
    if (!lease || !holderSeeksSuccessor(lease)) return;
    const metadata = withNotes(lease.metadata, { [SUCCESSOR]: this.#options.identity });
    await this.#client.update(LEASES, { ...lease, metadata });
  }

  /** Makes `successor` the holder, so that no replica whose watches fail too can come first. */
  async passTo(successor: string): Promise<void> {
    await this.#read();
    if (!this.#lease || !this.#isOurs()) return;
    const metadata = withNotes(this.#lease.metadata, NO_NOTES);
    this.#see(await this.#client.update(LEASES, { ...this.#lease, metadata, spec: this.#specFor(successor) }));
  }

  /** Lets the next candidate in at once. Does nothing if the Lease has passed to someone else. */
  async release(handover?: string): Promise<void> {
    await this.#read();
    if (!this.#lease || !this.#isOurs()) return;
    const spec = { ...this.#lease.spec, holderIdentity: '', leaseDurationSeconds: 1, renewTime: microTime() };
    const metadata = withNotes(this.#lease.metadata, {
      ...NO_NOTES,
      [HANDOVER]: handover && `${spec.renewTime} ${handover}`,
    });
    this.#see(await this.#client.update(LEASES, { ...this.#lease, metadata, spec }));
  }

  #isOurs(): boolean {
    return this.#lease?.spec?.holderIdentity === this.#options.identity;
  }

  async #read(): Promise<void> {
    this.#see(await this.#client.get(LEASES, this.#options));
  }

  #see(lease: Lease | undefined): void {
    if (!sameJson(lease?.spec, this.#lease?.spec)) this.#changedAt = performance.now();
    this.#lease = lease;
  }

  async #write(failingWatches: readonly string[]): Promise<LeaseAttempt> {
    const { namespace, name, identity } = this.#options;
    const lease = this.#lease;
    const spec = this.#specFor(identity);
    const failing = failingWatches.length > 0 ? `${identity} ${failingWatches.join()}` : undefined;
    const sentAt = performance.now();
    try {
      this.#see(
        await (lease
          ? this.#client.update(LEASES, {
              ...lease,
              metadata: withNotes(lease.metadata, { ...NO_NOTES, [FAILING_WATCHES]: failing }),
              spec,
            })
          : this.#client.create(LEASES, { metadata: { namespace, name }, spec })),
      );
      const successor = failing && lease?.metadata.annotations?.[SUCCESSOR];
      return { kind: 'held', sentAt, handover: lease && handoverIn(lease), successor };
    } catch (error) {
      if (isConflict(error) || isAlreadyExists(error) || (lease && isNotFound(error))) return { kind: 'raced' };
      throw error;
    }
  }

  #specFor(holder: string): Lease['spec'] {
    const old = this.#lease?.spec;
    const renewTime = microTime();
    const renewed = { ...old, leaseDurationSeconds: Math.ceil(this.#options.leaseDurationMs / 1000), renewTime };
    if (old?.holderIdentity === holder) return renewed;
    const leaseTransitions = old ? (old.leaseTransitions ?? 0) + 1 : 0;
    return { ...renewed, holderIdentity: holder, acquireTime: renewTime, leaseTransitions };
  }
}

/** Sets these annotations, and removes those that are undefined. */
function withNotes(metadata: ObjectMeta, notes: Record<string, string | undefined>): ObjectMeta {
  const entries = Object.entries({ ...metadata.annotations, ...notes });
  return {
    ...metadata,
    annotations: Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== undefined)),
  };
}

/** Another program that takes the Lease keeps the annotation, which then names someone else. */
function holderSeeksSuccessor(lease: Lease | undefined): boolean {
  return lease?.metadata.annotations?.[FAILING_WATCHES]?.startsWith(`${lease.spec?.holderIdentity} `) === true;
}

/** Another program that has held the Lease since keeps the annotation, but not the time. */
function handoverIn({ metadata, spec }: Lease): string | undefined {
  const [releasedAt, handover] = metadata.annotations?.[HANDOVER]?.split(' ') ?? [];
  return releasedAt === spec?.renewTime ? handover : undefined;
}

/** The server accepts these times only with six decimals. */
function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}
