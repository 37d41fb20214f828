import { render } from './terminal.ts';

/** What a script can tell from the exit code. */
export const EXIT = {
  ok: 0,
  /** The command could not do its work. */
  error: 1,
  timeout: 2,
  /** It did, and the answer is no: the job cannot start or has failed, or something stops a swap. */
  no: 3,
} as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

/** A reason to stop that the user can act on. It is printed without a stack. */
export class Failure extends Error {
  readonly details: readonly string[];

  constructor(message: string, details: readonly string[] = []) {
    super(message);
    this.details = details;
  }

  render(): string {
    return render([['berth: ', this.message], ...this.details.map((detail) => ['  ', detail])], process.stderr);
  }
}
