/**
 * Proof that the API server calls the webhooks as they are now registered. A dry-run Workload is labelled with the
 * revision of each registration; the mutating probe marks it, and the validating probe refuses it if it is marked.
 */
import type { Logger } from 'pino';
import { WORKLOADS } from '../api/kueue/index.ts';
import type { KubeObject, Labels, Resource } from '../api/meta.ts';
import type { KubeClient } from '../kube/client.ts';
import { ApiError, messageOf } from '../kube/errors.ts';
import { backOff, pause } from '../kube/pacing.ts';
import type { Hook } from './hook.ts';
import {
  HOOK_TYPES,
  type HookType,
  PROBE_PATH,
  probeLabel,
  REGISTRATION_NAME,
  REGISTRATIONS,
  REVISION,
} from './registration.ts';

const MARK = 'berth.dev/probed';
const PROOF = 'both of the probe webhooks answered';
/** Not one of Berth's usual managers, whose writes skip the webhooks. */
const PROBE_MANAGER = 'berth-probe';
/** Failures before this attempt, about two seconds in, are the API server catching up. */
const WARN_FROM_ATTEMPT = 8;
const workloads: Resource = WORKLOADS;

export const PROBE_HOOKS: readonly Hook[] = [
  probeHook('mutating', ({ object }) => ({
    object: {
      ...object,
      metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, [MARK]: '' } },
    },
  })),
  probeHook('validating', ({ object }) => ({
    errors: object.metadata.annotations?.[MARK] === undefined ? [] : [{ path: 'metadata.labels', message: PROOF }],
  })),
];

type Outcome =
  | { kind: 'answered' }
  /** The API server tried to call a webhook, or something else turned the probe down first. */
  | { kind: 'refused'; cause: string }
  | { kind: 'no-call'; cause: string };

export interface ProbeOptions {
  client: KubeClient;
  namespace: string;
  /** A Service routes only to ready pods, so behind one a call that fails must be enough to get ready. */
  behindService: boolean;
  onReady(): void;
  log: Logger;
  signal: AbortSignal;
}

/** Probes until the webhooks answer or `signal` is aborted. It never rejects. */
export async function probeWebhooks({
  client,
  namespace,
  behindService,
  onReady,
  log,
  signal,
}: ProbeOptions): Promise<void> {
  let complaint: string | undefined;
  for (let attempt = 1; !signal.aborted; attempt++) {
    const outcome = await probe(client, namespace);
    if (outcome.kind === 'answered' || (behindService && outcome.kind === 'refused')) onReady();
    if (outcome.kind === 'answered') return log.info('the API server reaches the webhooks');
    if (attempt >= WARN_FROM_ATTEMPT && outcome.cause !== complaint) {
      complaint = outcome.cause;
      const remedy = behindService ? 'the webhook Service' : '--webhook-url and webhook.port';
      log.warn({ error: complaint }, `the API server does not reach the webhooks yet; if this lasts, check ${remedy}`);
    }
    await pause(backOff(attempt, 20, 2000), signal);
  }
}

async function probe(client: KubeClient, namespace: string): Promise<Outcome> {
  try {
    const labels = Object.fromEntries(await Promise.all(HOOK_TYPES.map((type) => revisionLabel(client, type))));
    return await submit(client, probeWorkload(namespace, labels));
  } catch (error) {
    return { kind: 'no-call', cause: messageOf(error) };
  }
}

async function submit(client: KubeClient, workload: KubeObject): Promise<Outcome> {
  try {
    await client.create(workloads, workload, { dryRun: true, fieldManager: PROBE_MANAGER });
    return { kind: 'no-call', cause: 'it has not picked up their registration' };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return error.message.includes(PROOF) ? { kind: 'answered' } : { kind: 'refused', cause: error.message };
  }
}

/** Read from the cluster: on a follower, the registration in force is the leader's. */
async function revisionLabel(client: KubeClient, type: HookType): Promise<[string, string]> {
  const registration = await client.get(REGISTRATIONS[type], { name: REGISTRATION_NAME });
  return [probeLabel(type), registration?.metadata.annotations?.[REVISION] ?? ''];
}

function probeWorkload(namespace: string, labels: Labels): KubeObject & { spec: unknown } {
  const template = { spec: { containers: [{ name: 'probe', image: 'none' }] } };
  return {
    metadata: { name: 'berth-webhook-probe', namespace, labels },
    spec: { podSets: [{ name: 'main', count: 1, template }] },
  };
}

/** Its one scope depends on the revision, so it is added when the registration is built. */
function probeHook(type: HookType, review: Hook['review']): Hook {
  const path = PROBE_PATH[type];
  return { type, path, resource: workloads, operations: ['CREATE'], failurePolicy: 'Fail', scopes: () => [], review };
}
