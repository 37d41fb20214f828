/** What has to be deleted, handed over and created, for a Workload to have exactly the requests that its checks need. */
import type { PodTemplateObject, ProvisioningRequest } from '../../api/autoscaling.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { type CheckProgress, type ProvisioningFacts, progressOf } from '../../lifecycle/provisioning/check-progress.ts';
import { isCurrent, needsCapacity, templateName } from '../../lifecycle/provisioning/identity.ts';
import { needOf, type Order } from '../../lifecycle/provisioning/order.ts';

/** What the Workload is the controller of. A template belongs to the Workload only until its request exists. */
export interface Owned {
  readonly requests: readonly ProvisioningRequest[];
  readonly templates: readonly PodTemplateObject[];
  /** Whether the Workload's namespace has a template of this name, whoever controls it. */
  hasTemplate(name: string): boolean;
}

export interface Plan {
  readonly surplusRequests: readonly ProvisioningRequest[];
  readonly surplusTemplates: readonly PodTemplateObject[];
  readonly handovers: readonly { readonly template: PodTemplateObject; readonly to: ProvisioningRequest }[];
  readonly missing: readonly { readonly name: string; readonly order: Order }[];
  /** The requests that exist and lack templates. Each order has the items of those templates alone. */
  readonly incomplete: Plan['missing'];
}

/** A request is surplus only once the Workload's status shows that it is done with, so a restart loses no answer. */
export function planFor(workload: Workload | undefined, owned: Owned, facts: ProvisioningFacts): Plan {
  if (!workload || !needsCapacity(workload))
    return {
      surplusRequests: owned.requests,
      surplusTemplates: owned.templates,
      handovers: [],
      missing: [],
      incomplete: [],
    };

  const checks = workload.status?.admissionChecks?.flatMap((check) => progressOf(workload, check, facts) ?? []) ?? [];
  const kept = checks.flatMap(({ request, need }) => (request && need?.kind !== 'nothing' ? [request] : []));
  const requestOf = ({ metadata }: PodTemplateObject): ProvisioningRequest | undefined =>
    kept.find((request) => templatesIn(request).includes(metadata.name));
  const templates = owned.templates.filter(
    (template) =>
      isCurrent(template, workload) && (requestOf(template) || checks.some((check) => awaits(check, template))),
  );
  return {
    surplusRequests: owned.requests.filter((request) => !kept.includes(request)),
    surplusTemplates: owned.templates.filter((template) => !templates.includes(template)),
    handovers: templates.flatMap((template) => {
      const to = requestOf(template);
      return to ? [{ template, to }] : [];
    }),
    missing: checks.flatMap(({ name, need, request, refusal }) =>
      need?.kind === 'order' && !request && !refusal ? [{ name, order: need }] : [],
    ),
    incomplete: checks.flatMap((check) => lostBy(workload, check, owned, facts)),
  };
}

/** Cluster Autoscaler reads a request's templates on every loop: to provision it, and later to keep its booking. */
function lostBy(workload: Workload, check: CheckProgress, owned: Owned, facts: ProvisioningFacts): Plan['incomplete'] {
  const { name, config, request, refusal } = check;
  const lost = request ? templatesIn(request).filter((template) => !owned.hasTemplate(template)) : [];
  if (lost.length === 0 || !config || refusal) return [];
  const order = check.need ?? needOf(workload, config, facts);
  if (order.kind !== 'order') return [];
  const items = order.items.filter(({ podSets }) => lost.includes(templateName(name, podSets[0])));
  return items.length > 0 ? [{ name, order: { ...order, items } }] : [];
}

export function templatesIn({ spec }: ProvisioningRequest): string[] {
  return spec.podSets.map(({ podTemplateRef }) => podTemplateRef.name);
}

function awaits({ name, need }: CheckProgress, { metadata }: PodTemplateObject): boolean {
  return need?.kind === 'order' && need.items.some(({ podSets }) => templateName(name, podSets[0]) === metadata.name);
}
