/** The model: the jobs that users have submitted, and the means by which they act on the cluster. */
import type { History } from '../chaos/history.ts';
import { ApiError, type Cluster, ignore, type Json, merge } from '../harness/index.ts';
import type { Dice } from '../oracle/dice.ts';
import { type Kind, runtimeFor } from './kinds.ts';
import type { Act } from './observer.ts';
import { PRIORITIES, PROBE, QUEUES } from './site.ts';
import { isLive, JOB_ID, K, SUBMITTED, World } from './world.ts';

export interface Submission {
  id: string;
  name: string;
  kind: Kind;
  /** As they were written. Only a pod group has several. */
  objects: Json[];
}

/** What a webhook, a validation or a lost race answers. The user then does something else. */
const REFUSALS = [400, 403, 404, 409, 422];

const isProbe = ({ metadata }: Json): boolean => metadata.namespace === PROBE || metadata.name === PROBE;

export class Users {
  readonly cluster: Cluster;
  readonly acts: Act[] = [];
  /** By ID, those that have not been deleted. */
  readonly submissions = new Map<string, Submission>();
  /** The jobs that have lost a pod. */
  readonly unlucky = new Set<string>();
  /** The second halves of actions, which follow a few steps later. */
  readonly later: (() => Promise<unknown>)[] = [];
  readonly #history: History;
  readonly #kinds: Kind[];
  #deck: Kind[] = [];
  #serial = 0;

  constructor(cluster: Cluster, history: History, kinds: Kind[]) {
    this.cluster = cluster;
    this.#history = history;
    this.#kinds = kinds;
  }

  /** The cluster as users see it, which can be a little behind. */
  get world(): World {
    return new World(this.#history.objects.filter((object) => !isProbe(object)));
  }

  /** The last change to anything but the probes. */
  get revision(): number {
    return this.#history.latest((object) => !isProbe(object));
  }

  /** Records the act, unless it is refused. A refusal is recorded under a name that excuses nothing. */
  async attempt(act: Omit<Act, 'revision'>, request: () => Promise<unknown>): Promise<boolean> {
    const revision = Math.max(this.revision, this.acts.at(-1)?.revision ?? 0);
    try {
      await request();
      this.acts.push({ ...act, revision });
      return true;
    } catch (error) {
      if (!(error instanceof ApiError && REFUSALS.includes(error.status))) throw error;
      this.acts.push({ revision, action: 'refused', job: act.job, detail: `${act.action}: ${error.message}` });
      return false;
    }
  }

  /** Kinds are dealt like cards, so that each comes up before any does twice. */
  async submit(dice: Dice, namesake?: Submission): Promise<void> {
    if (this.#deck.length === 0) this.#deck = [...this.#kinds];
    const kind = namesake?.kind ?? (this.#deck.splice(dice.between(0, this.#deck.length - 1), 1)[0] as Kind);
    const id = `${kind.name}-${++this.#serial}`;
    const order = { id, name: namesake?.name ?? id, size: dice.pick(1, 2, 2, 3, 3), dice };
    const labels = {
      [JOB_ID]: id,
      [`${K}/queue-name`]: dice.pick('red', 'green', ...Object.keys(QUEUES)),
      [`${K}/priority-class`]: dice.pick(...Object.keys(PRIORITIES)),
      [`${K}/max-exec-time-seconds`]: kind.suspend && dice.maybe(8, () => '2'),
    };
    const objects = kind.write(order).map((object, index) =>
      merge(object, {
        apiVersion: kind.apiVersion,
        kind: kind.kind,
        metadata: {
          name: index ? `${order.name}-${index}` : order.name,
          namespace: 'default',
          labels,
          annotations: { [SUBMITTED]: kind.kind },
        },
      }),
    );
    const { api } = this.cluster;
    if (kind.kind === 'TrainJob') await api.create(runtimeFor(order));
    const create = async (): Promise<void> => {
      for (const object of objects) {
        // A namesake is refused for as long as the old one is being deleted. Any other refusal is a fault.
        await api.create(object).catch((error) => {
          throw namesake && error.status === 409 ? error : new Error(`cannot submit ${id}`, { cause: error });
        });
        this.submissions.set(id, { id, name: order.name, kind, objects });
      }
    };
    await this.attempt({ action: namesake ? 'recreate' : 'submit', job: id, detail: kind.name }, create);
  }

  async delete({ id, objects }: Submission, propagationPolicy = 'Background'): Promise<void> {
    const { api } = this.cluster;
    this.submissions.delete(id);
    await this.attempt({ action: 'delete', job: id, detail: propagationPolicy }, async () => {
      for (const object of objects[0].kind === 'Pod' ? await this.#podsOf(id) : objects)
        await api.delete(object, { propagationPolicy }).catch(ignore(404));
      // An evicted group keeps its pods until it is given up, which is done by deleting its Workload.
      const group = objects[0].metadata.labels[`${K}/pod-group-name`];
      const workload = group && (await api.find('Workload', group));
      if (workload && this.world.idOf(workload) === id) await api.delete(workload).catch(ignore(404));
    });
  }

  /** Plays the controller of each pod group, which replaces the pods that failed or were evicted. */
  async tendGroups(): Promise<void> {
    for (const submission of this.submissions.values()) {
      const { id, name, objects } = submission;
      if (submission.kind.name !== 'group') continue;
      const index = ({ metadata }: Json): string => metadata.annotations['sim.berth.dev/member'] ?? metadata.name;
      const pods = await this.#podsOf(id);
      const present = pods.filter((pod) => isLive(pod) || pod.status.phase === 'Succeeded').map(index);
      const missing = objects.filter(({ metadata }) => !present.includes(metadata.name));
      if (missing.length > 0 && !(await this.cluster.api.find('Workload', name))) await this.delete(submission);
      else for (const member of missing) await this.#replace(id, member);
    }
  }

  #replace(id: string, member: Json): Promise<boolean> {
    const { name } = member.metadata;
    const metadata = { name: `${name}-r${++this.#serial}`, annotations: { 'sim.berth.dev/member': name } };
    return this.attempt({ action: 'replace', job: id }, () => this.cluster.api.create(merge(member, { metadata })));
  }

  #podsOf(id: string): Promise<Json[]> {
    return this.cluster.api.list('Pod', { labelSelector: `${JOB_ID}=${id}` });
  }
}
