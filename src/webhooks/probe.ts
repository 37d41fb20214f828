/**
 * Proof that the API server calls the webhooks as they are now registered. A dry-run Workload is labelled with the
 * revision of each registration; the mutating probe marks it, and the validating probe refuses it if it is marked.
 */
import type { Logger } from 'pino';
import { MANAGER } from '../api/keys.ts';
import { WORKLOADS } from '../api/kueue/index.ts';
import type { KubeObject, Labels, ObjectMeta, Resource } from '../api/meta.ts';
import type { KubeClient } from '../kube/client.ts';
import { ApiError, messageOf } from '../kube/errors.ts';
import { backOff, pause } from '../kube/pacing.ts';
import type { Hook } from './hook.ts';
import {
  HOOK_TYPES,
  type HookType,
  KNOCK,
  PROBE_PATH,
  probeLabel,
  REVISION,
  type Registration,
} from './registration.ts';

const MARK = 'berth.dev/probed';
const PROOF = 'both of the probe webhooks answered';
/** Not one of Berth's usual managers, whose writes skip the webhooks. */
const PROBE_MANAGER = 'berth-probe';
/** Failures before this attempt, about two seconds in, are the API server catching up. */
const WARN_FROM_ATTEMPT = 8;
/**
 * The certificate need not name the Service that is knocked at: to object to it, the API server has reached a pod. An
 * installation that was not made by the chart may lack that Service.
 */
const NOT_THE_NETWORK = /x509: |service "[^"]*" not found/;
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
  /** Read from the cluster: on a follower, the registration in force is the leader's. */
  inForce(type: HookType): Promise<Registration | undefined>;
  /** A Service routes only to ready pods, so behind one a knock that gets through must be enough to get ready. */
  behindService: boolean;
  /** How long knocks may go unanswered. */
  patienceMs: number;
  onReady(): void;
  onUnreachable(cause: string): void;
  log: Logger;
  signal: AbortSignal;
}

/** Probes until the webhooks answer, prove to be unreachable, or `signal` is aborted. It never rejects. */
export async function probeWebhooks(o: ProbeOptions): Promise<void> {
  const { behindService, patienceMs, onReady, log, signal } = o;
  let complaint: string | undefined;
  let mustKnock = behindService;
  let blockedSince: number | undefined;
  for (let attempt = 1; !signal.aborted; attempt++) {
    const outcome = await probe(o).catch(noCall);
    if (outcome.kind === 'answered') {
      onReady();
      return log.info('the API server reaches the webhooks');
    }
    const knocked = mustKnock && outcome.kind === 'refused' ? await knock(o).catch(noCall) : undefined;
    if (knocked?.kind === 'answered') {
      mustKnock = false;
      onReady();
    }
    blockedSince = knocked?.kind === 'refused' ? (blockedSince ?? performance.now()) : undefined;
    if (knocked?.kind === 'refused' && performance.now() - (blockedSince ?? 0) >= patienceMs)
      return o.onUnreachable(knocked.cause);
    if (attempt >= WARN_FROM_ATTEMPT && outcome.cause !== complaint) {
      complaint = outcome.cause;
      const remedy = behindService ? 'the webhook Service' : '--webhook-url and webhook.port';
      log.warn({ error: complaint }, `the API server does not reach the webhooks yet; if this lasts, check ${remedy}`);
    }
    await pause(backOff(attempt, 20, 2000), signal);
  }
}

async function probe({ client, namespace, inForce }: ProbeOptions): Promise<Outcome> {
  const labels: Labels = {};
  for (const type of HOOK_TYPES)
    labels[probeLabel(type)] = (await inForce(type))?.metadata.annotations?.[REVISION] ?? '';
  return submit(client, probeWorkload({ namespace, labels }), PROBE_MANAGER);
}

/** Whether the network lets the API server through to Berth's pods. What cannot be tried counts as answered. */
async function knock({ client, namespace, inForce }: ProbeOptions): Promise<Outcome> {
  if (!(await inForce('validating'))?.webhooks?.some(({ name }) => name === KNOCK.name)) return { kind: 'answered' };
  const workload = probeWorkload({ namespace, labels: { [KNOCK.label]: 'true' }, annotations: { [MARK]: '' } });
  const outcome = await submit(client, workload, MANAGER.berth);
  if (outcome.kind !== 'refused') return outcome;
  return outcome.cause.includes(KNOCK.name) && !NOT_THE_NETWORK.test(outcome.cause) ? outcome : { kind: 'answered' };
}

async function submit(client: KubeClient, workload: KubeObject, fieldManager: string): Promise<Outcome> {
  try {
    await client.create(workloads, workload, { dryRun: true, fieldManager });
    return { kind: 'no-call', cause: 'it has not picked up their registration' };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return error.message.includes(PROOF) ? { kind: 'answered' } : { kind: 'refused', cause: error.message };
  }
}

function noCall(error: unknown): Outcome {
  return { kind: 'no-call', cause: messageOf(error) };
}

function probeWorkload(metadata: Partial<ObjectMeta>): KubeObject & { spec: unknown } {
  const template = { spec: { containers: [{ name: 'probe', image: 'none' }] } };
  return {
    metadata: { ...metadata, name: 'berth-webhook-probe' },
    spec: { podSets: [{ name: 'main', count: 1, template }] },
  };
}

/** Its one scope depends on the revision, so it is added when the registration is built. */
function probeHook(type: HookType, review: Hook['review']): Hook {
  const path = PROBE_PATH[type];
  return { type, path, resource: workloads, operations: ['CREATE'], failurePolicy: 'Fail', scopes: () => [], review };
}
