/** What must hold before Berth starts. Each check that fails says what to do. */
import { resolve } from 'node:path';
import PQueue from 'p-queue';
import type { Logger } from 'pino';
import type { Configuration } from '../../api/configuration/index.ts';
import { NAMESPACES } from '../../api/core.ts';
import { KUEUE_RESOURCES, WORKLOADS } from '../../api/kueue/index.ts';
import { apiVersionOf } from '../../api/meta.ts';
import type { Permission } from '../../controllers/index.ts';
import { isAllowed } from '../../kube/access.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus, isAlreadyExists, isNotFound, messageOf } from '../../kube/errors.ts';
import { connectionFailure } from '../connection.ts';
import { Failure } from '../failure.ts';

export const CRD_DIRECTORY = resolve(import.meta.dirname, '../../../crds');
const CHECK_TIMEOUT_MS = 10_000;
/** Each review in flight takes a connection of its own, and a handshake costs more than a review. */
const PARALLEL_REVIEWS = 8;

/** Resolves to Berth's user name. */
export async function preflight(
  connection: KubeClient,
  config: Configuration,
  permissions: Permission[],
  log: Logger,
): Promise<string> {
  const client = connection.unthrottled(CHECK_TIMEOUT_MS);
  try {
    const username = await whoAmI(client);
    const required = permissions.filter(({ isOptional }) => !isOptional);
    const problems = (await Promise.all([missingCrds(client), missingPermissions(client, required, username)])).flat();
    if (problems.length > 0) throw new Failure(`the cluster at ${client.server} is not set up for Berth:`, problems);
    await ensureNamespace(client, config.namespace, log);
    return username;
  } catch (error) {
    if (error instanceof Failure) throw error;
    const { server } = client;
    throw connectionFailure(error, server) ?? new Failure(`cannot check the cluster at ${server}: ${messageOf(error)}`);
  }
}

async function whoAmI(client: KubeClient): Promise<string> {
  const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
  try {
    const review = await client.request<{ status: { userInfo: { username: string } } }>({
      method: 'POST',
      path,
      body: {},
    });
    return review.status.userInfo.username;
  } catch (error) {
    throw isNotFound(error) ? new Failure(`${client.server} is not an API server of Kubernetes 1.28 or later`) : error;
  }
}

async function missingCrds(client: KubeClient): Promise<string[]> {
  const { resources } = await client
    .request<{ resources: { name: string }[] }>({ method: 'GET', path: `/apis/${apiVersionOf(WORKLOADS)}` })
    .catch((error) => (isNotFound(error) ? { resources: [] } : Promise.reject(error)));
  const missing = KUEUE_RESOURCES.filter(({ plural }) => !resources.some(({ name }) => name === plural));
  if (missing.length === 0) return [];
  return [
    `these CRDs are missing, or do not serve ${WORKLOADS.version}; install them with: kubectl apply --server-side -f "${CRD_DIRECTORY}"`,
    ...missing.map(({ plural, group }) => `  ${plural}.${group}`),
  ];
}

export async function missingPermissions(
  client: KubeClient,
  permissions: Permission[],
  username: string,
): Promise<string[]> {
  const reviews = new PQueue({ concurrency: PARALLEL_REVIEWS });
  const lines = await Promise.all(
    permissions.map(async (permission) => {
      const allowed = await reviews.addAll(permission.verbs.map((verb) => () => isAllowed(client, permission, verb)));
      const denied = permission.verbs.filter((_, index) => !allowed[index]);
      return denied.length > 0 ? [`  ${denied.join(', ')} on ${describe(permission)}`] : [];
    }),
  );
  const missing = [...new Set(lines.flat())];
  return missing.length > 0 ? [`${username} lacks these permissions; bind a role that grants them:`, ...missing] : [];
}

function describe({ group, resource, name, namespace }: Permission): string {
  return [resource, group && `(${group})`, name && `named ${name}`, namespace && `in namespace ${namespace}`]
    .filter(Boolean)
    .join(' ');
}

async function ensureNamespace(client: KubeClient, name: string, log: Logger): Promise<void> {
  // Reading it is not among the permissions that Berth asks for, so a refusal proves nothing.
  const found = await client.get(NAMESPACES, { name }).catch((error) => hasStatus(error, 403) || Promise.reject(error));
  if (found) return;
  try {
    await client.create(NAMESPACES, { metadata: { name } });
    log.info({ namespace: name }, "created Berth's namespace");
  } catch (error) {
    if (isAlreadyExists(error)) return;
    throw new Failure(`namespace ${name} does not exist, and Berth cannot create it: ${messageOf(error)}`, [
      `run kubectl create namespace ${name}, or set namespace in the configuration file`,
    ]);
  }
}
