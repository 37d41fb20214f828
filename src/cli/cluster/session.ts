/** One command's use of a cluster, with whatever rights its user has. */
import type { KubeClient } from '../../kube/client.ts';
import { Discovery } from '../../kube/discovery.ts';
import { ApiError, hasStatus, messageOf } from '../../kube/errors.ts';
import { connect, connectionFailure } from '../connection.ts';
import { Failure } from '../failure.ts';
import type { ClientFlags } from '../settings/client-flags.ts';
import { type Line, render, write } from '../terminal.ts';
import { dataText } from '../views/data.ts';

const SHOWN_UNSEEN = 8;

export class Session {
  readonly client: KubeClient;
  readonly flags: ClientFlags;
  /** That of `-n`, else the context's. */
  readonly namespace: string;
  /** What the user may not read. */
  readonly unseen = new Set<string>();
  /** What else the answer rests on. */
  readonly notes = new Set<string>();
  #discovery: Promise<Discovery> | undefined;

  constructor(client: KubeClient, flags: ClientFlags) {
    this.client = client;
    this.flags = flags;
    this.namespace = flags.namespace ?? client.namespace ?? 'default';
  }

  get discovery(): Promise<Discovery> {
    this.#discovery ??= Discovery.of(this.client);
    return this.#discovery;
  }

  /** Undefined if the user may not read it, which is then told with the answer. */
  async ifAllowed<T>(what: string, reading: Promise<T>): Promise<T | undefined> {
    try {
      return await reading;
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      this.unseen.add(what);
      return undefined;
    }
  }

  /** The answer also rests on what another session read. */
  adopt({ unseen, notes }: Session): void {
    for (const what of unseen) this.unseen.add(what);
    for (const note of notes) this.notes.add(note);
  }

  /** Prints the answer as `-o` asks, with what it rests on. */
  async answer(data: object, lines: () => readonly Line[]): Promise<void> {
    await write(this.#textOf(data, lines)).catch((error) => {
      throw new Failure(`cannot write the answer: ${messageOf(error)}`);
    });
  }

  #textOf(data: object, lines: () => readonly Line[]): string {
    const whole = { ...data, unseen: [...this.unseen].sort(), notes: [...this.notes] };
    const { output } = this.flags;
    return output ? dataText(whole, output) : render([...lines(), ...this.#footnotes()], process.stdout);
  }

  #footnotes(): Line[] {
    const unseen = [...this.unseen].sort();
    const more = unseen.length > SHOWN_UNSEEN ? [`and ${unseen.length - SHOWN_UNSEEN} more`] : [];
    const denied = `Not seen, for lack of permission: ${[...unseen.slice(0, SHOWN_UNSEEN), ...more].join(', ')}`;
    return [...(unseen.length > 0 ? [denied] : []), ...this.notes].map((note) => [['dim', note]]);
  }
}

export async function withSession<T>(flags: ClientFlags, run: (session: Session) => Promise<T>): Promise<T> {
  const client = await connect({ kubeconfig: flags.kubeconfig, context: flags.context });
  try {
    return await run(new Session(client, flags));
  } catch (error) {
    if (error instanceof ApiError && error.status !== 401) throw new Failure(error.message);
    throw connectionFailure(error, client.server) ?? error;
  }
}
