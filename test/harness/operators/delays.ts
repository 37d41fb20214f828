import type { Client } from './client.ts';

/** Whether so many seconds have passed since a time. If they have yet to, the controller is woken when they do. */
export function hasElapsed(client: Client, since: string | undefined, seconds: number | undefined): boolean {
  if (since === undefined || seconds === undefined) return false;
  const left = Date.parse(since) + seconds * 1000 - Date.now();
  if (left > 0) client.requeueAfter(Math.min(left, 3_600_000));
  return left <= 0;
}
