/** An uninstall returns before its pods have ended, and takes away their right to give the Lease back. */
import { pause } from '../../../kube/pacing.ts';
import { render, write } from '../../terminal.ts';
import { type Presence, type Presences, type Product, presences } from '../presence.ts';
import type { Reader } from '../reader.ts';

const PATIENCE_MS = 60_000;
const INTERVAL_MS = 1000;

/** Which controllers run once these have gone, or once one of them shows that it is not going. */
export async function afterControllersExit(reader: Reader, products: readonly Product[]): Promise<Presences> {
  const deadline = Date.now() + PATIENCE_MS;
  let before: Presences | undefined;
  for (;;) {
    const now = await presences(reader);
    const running = products.filter((product) => now[product].state === 'running');
    const mayGo = running.every((product) => mayLeave(now[product], before?.[product], deadline));
    if (running.length === 0 || !mayGo || Date.now() >= deadline) return now;
    if (!before) {
      const signs = running.flatMap((product) => now[product].signs).join('; ');
      await write(render([[`Waiting for a controller to stop: ${signs}`]], process.stderr), process.stderr);
    }
    before = now;
    await pause(INTERVAL_MS);
  }
}

/** A Lease that is renewed with no pod to do so belongs to a controller outside the cluster. */
function mayLeave({ installation, leaseEnd }: Presence, before: Presence | undefined, deadline: number): boolean {
  if (installation?.replicas) return false;
  if (!before) return leaseEnd <= deadline;
  return before.hasPod || leaseEnd <= before.leaseEnd;
}
