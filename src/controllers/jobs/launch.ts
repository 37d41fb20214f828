import type { Core } from '../../admission/index.ts';
import { fitPolicy, needsRoom } from '../../admission/index.ts';
import { checkInjections, flavorInjection, type Injection, identityInjection } from '../../api/injection.ts';
import { STEER, TOPOLOGY_GATE } from '../../api/keys.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import type { Launch } from '../../jobs/transitions.ts';

/** What each pod set of an admitted Workload starts with, or a flavor that has gone missing. */
export function launchesOf(core: Core, workload: Workload): Map<string, Launch> | { missing: string } {
  const { catalog, policy } = core;
  const { pods } = core.factsOf(keyOf(workload.metadata));
  const { admission, admissionChecks = [] } = workload.status ?? {};
  const launches = new Map<string, Launch>();
  for (const { name = 'main', count, flavors: assigned = {}, topologyAssignment } of admission?.podSetAssignments ??
    []) {
    const names = [...new Set(Object.values(assigned))];
    const missing = names.find((flavor) => !catalog.flavors.has(flavor));
    if (missing) return { missing };
    const flavors = names.flatMap((flavor) => catalog.flavors.get(flavor) ?? []);
    const injections: Injection[] = [
      identityInjection(workload, name, admission?.clusterQueue ?? ''),
      ...flavors.map(flavorInjection),
      ...checkInjections(admissionChecks, name),
    ];
    // A pod that is placed by topology has a gate from the start, so it needs no webhook.
    if (topologyAssignment) injections.push({ schedulingGates: [{ name: TOPOLOGY_GATE }] });
    const isSteered =
      needsRoom(fitPolicy(flavors, admission?.clusterQueue ?? '', catalog, policy)) || pods.areSteered(name);
    if (topologyAssignment || !isSteered) injections.push({ labels: { [STEER]: 'false' } });
    launches.set(name, { count, injections });
  }
  return launches;
}
