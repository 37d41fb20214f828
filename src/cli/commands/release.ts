import { messageOf } from '../../kube/errors.ts';
import { REGISTRATION_NAMES, REGISTRATIONS } from '../../webhooks/registration.ts';
import type { Session } from '../cluster/session.ts';
import { EXIT, type ExitCode, Failure } from '../failure.ts';
import { Shell, type Target, targetsOf, titleOf } from '../swap/kubectl.ts';
import { clearOutlooks, type FailedWrite, liftAll, liftsFor, type Tally, unprotectNodes } from '../swap/lifting.ts';
import type { Presence } from '../swap/presence.ts';
import { Reader } from '../swap/reader.ts';
import { afterControllersExit } from '../swap/release/controller-exit.ts';
import { handBack } from '../swap/release/hand-back.ts';
import { strandedJobs } from '../swap/stranded-jobs.ts';
import { releaseLines } from '../views/release.ts';

interface Flags {
  all?: boolean;
  dryRun?: boolean;
  force?: boolean;
}

export async function run(session: Session, _args: string[], flags: Flags): Promise<ExitCode> {
  const { all = false, dryRun = false, force = false } = flags;
  const reader = new Reader(session);
  const shell = new Shell(session.flags);
  if (!force) await requireStopped(reader, shell, all, dryRun);

  const failures: FailedWrite[] = [];
  const webhooks: string[] = [];
  // They fail closed, and would refuse the writes that follow.
  for (const target of await berthRegistrations(reader)) {
    try {
      if (!dryRun) await session.client.delete(target.resource, target.object.metadata);
      webhooks.push(titleOf(target));
    } catch (error) {
      failures.push({ object: titleOf(target), message: messageOf(error) });
    }
  }
  const lifted: Tally[] = [];
  for (const lift of liftsFor(all)) lifted.push(await liftAll(reader, lift, dryRun, failures));
  const unprotectedNodes = await unprotectNodes(reader, dryRun, failures);
  const clearedWorkloads = await clearOutlooks(reader, dryRun);
  const jobs = all ? await strandedJobs(reader, shell) : { handedBack: await handBack(reader, dryRun, failures) };
  // A follower outside the cluster gives no other sign of itself.
  for (const object of dryRun ? [] : (await berthRegistrations(reader)).map(titleOf)) {
    if (webhooks.includes(object)) failures.push({ object, message: 'it is back, so a Berth controller still runs' });
  }
  for (const [object, message] of reader.errors) failures.push({ object, message });

  const complete = failures.length === 0 && reader.hasSeenAll;
  const release = { complete, dryRun, webhooks, lifted, unprotectedNodes, clearedWorkloads, ...jobs, failures };
  await session.answer(release, () => releaseLines(release, complete));
  return complete ? EXIT.ok : EXIT.error;
}

async function berthRegistrations(reader: Reader): Promise<Target[]> {
  const lists = Object.values(REGISTRATIONS).map(async (resource) =>
    targetsOf(
      resource,
      await reader.named(
        resource,
        REGISTRATION_NAMES.map((name) => ({ name })),
      ),
    ),
  );
  return (await Promise.all(lists)).flat();
}

/** A dry run goes on, so that it can be tried before anything is stopped. */
async function requireStopped(reader: Reader, shell: Shell, all: boolean, dryRun: boolean): Promise<void> {
  const { berth, kueue } = await afterControllersExit(reader, dryRun ? [] : all ? ['berth', 'kueue'] : ['berth']);
  const refusal =
    refusalFor('Berth', berth, 'would put its webhooks and gates back', shell) ??
    (all ? refusalFor('Kueue', kueue, 'needs the gates and finalizers that --all removes', shell) : undefined);
  if (refusal && !dryRun) throw refusal;
  if (refusal) reader.session.notes.add(`A real run would be refused: ${refusal.message}`);
}

function refusalFor(
  name: string,
  { state, signs, installation }: Presence,
  harm: string,
  shell: Shell,
): Failure | undefined {
  if (state === 'stopped') return undefined;
  if (state === 'unknown') {
    return new Failure(`cannot tell whether ${name} still runs`, [
      'that takes listing deployments, pods and leases in all namespaces; if you know that it does not, add --force',
    ]);
  }
  const stop = installation?.replicas
    ? `stop it with: ${shell.kubectl('-n', installation.namespace, 'scale', 'deployment', installation.name, '--replicas=0')}`
    : 'stop it, or wait until it has gone and its Lease has run out';
  return new Failure(`${name} still runs, and ${harm}`, [...signs, stop, '--force goes on regardless']);
}
