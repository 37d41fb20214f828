/** Creating a request, after the templates that it names, and creating those again if they are deleted. */
import { POD_TEMPLATES, type PodTemplateObject, PROVISIONING_REQUESTS } from '../../api/autoscaling.ts';
import { ownerReferenceTo } from '../../api/core.ts';
import { MANAGED } from '../../api/keys.ts';
import { WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import { controllerOf, type ObjectMeta } from '../../api/meta.ts';
import type { KubeClient } from '../../kube/client.ts';
import { isAlreadyExists, isNotFound, isRefusal, messageOf } from '../../kube/errors.ts';
import { isCurrent, ORDER, RESERVATION, reservationOf, templateName } from '../../lifecycle/provisioning/identity.ts';
import type { Order } from '../../lifecycle/provisioning/order.ts';
import type { Context } from '../context.ts';

export type Creation =
  | { readonly kind: 'created' }
  /** Something is on its way out: a predecessor, the namespace or the CRD. */
  | { readonly kind: 'later' }
  | { readonly kind: 'refused'; readonly message: string };

const CRD_TERMINATING = 'custom resource definition is terminating';

export function createRequest(context: Context, workload: Workload, name: string, order: Order): Promise<Creation> {
  return outcomeOf(create(context, workload, name, order));
}

/** They belong to the Workload, until the request takes them over as it did the first ones. */
export function restoreTemplates(
  { client }: Context,
  workload: Workload,
  request: string,
  order: Order,
): Promise<Creation> {
  const restore = async (): Promise<Creation> => {
    for (const { podSets, template } of order.items) {
      const metadata = metadataFor(templateName(request, podSets[0]), workload, order);
      // The cache may not show one that is new, and a ResourceQuota would refuse its twin before its name is looked at.
      if (!(await client.get(POD_TEMPLATES, metadata))) await client.create(POD_TEMPLATES, { metadata, template });
    }
    return { kind: 'created' };
  };
  return outcomeOf(restore());
}

async function outcomeOf(creation: Promise<Creation>): Promise<Creation> {
  try {
    return await creation;
  } catch (error) {
    if (isNotFound(error) || messageOf(error).includes(CRD_TERMINATING)) return { kind: 'later' };
    if (isRefusal(error)) return { kind: 'refused', message: messageOf(error) };
    throw error;
  }
}

function metadataFor(name: string, workload: Workload, { digest }: Order): ObjectMeta {
  return {
    name,
    namespace: workload.metadata.namespace,
    labels: { [MANAGED]: 'true' },
    annotations: { [RESERVATION]: reservationOf(workload), [ORDER]: digest },
    ownerReferences: [ownerReferenceTo(WORKLOADS, workload.metadata)],
  };
}

async function create({ client, caches }: Context, workload: Workload, name: string, order: Order): Promise<Creation> {
  const podSets = [];
  for (const { podSets: names, template, count } of order.items) {
    const metadata = metadataFor(templateName(name, names[0]), workload, order);
    const outcome = await createTemplate(client, { metadata, template }, workload, name, order);
    if (outcome.kind !== 'created') return outcome;
    podSets.push({ podTemplateRef: { name: metadata.name }, count });
  }
  const parameters = Object.keys(order.parameters).length > 0 ? order.parameters : undefined;
  const spec = { provisioningClassName: order.className, parameters, podSets };
  const request = await client.create(PROVISIONING_REQUESTS, { metadata: metadataFor(name, workload, order), spec });
  caches.provisioningRequests.observe(request);
  return { kind: 'created' };
}

/** A namesake left by an interrupted try is used. One left by an earlier request is replaced. */
async function createTemplate(
  client: KubeClient,
  template: PodTemplateObject,
  workload: Workload,
  request: string,
  { digest }: Order,
): Promise<Creation> {
  try {
    await client.create(POD_TEMPLATES, template);
    return { kind: 'created' };
  } catch (error) {
    if (!isAlreadyExists(error)) throw error;
  }
  const namesake = await client.get(POD_TEMPLATES, template.metadata);
  if (!namesake || namesake.metadata.deletionTimestamp) return { kind: 'later' };
  if (isCurrent(namesake, workload, digest)) return { kind: 'created' };
  const { kind, name } = controllerOf(namesake.metadata) ?? {};
  const isOurs =
    (kind === WORKLOADS.kind && name === workload.metadata.name) ||
    (kind === PROVISIONING_REQUESTS.kind && name === request);
  if (!isOurs) return { kind: 'refused', message: `PodTemplate ${template.metadata.name} belongs to someone else` };
  await client.delete(POD_TEMPLATES, namesake.metadata, { uid: namesake.metadata.uid });
  await client.create(POD_TEMPLATES, template);
  return { kind: 'created' };
}
