import type { KubeObject } from '../../api/meta.ts';
import type { JobKind, Role } from '../kind.ts';
import { additions, type Overlay, overlaid, overlayOf, uncheckedTemplate } from '../templates.ts';
import { bySpecSuspend, type Conditions, customResource, holds } from './declaring.ts';
import { withStoredContainers } from './wrapped-containers.ts';
import { type DeclaredPodSet, podSetsIn, valueAt } from './wrapped-pod-sets.ts';

interface Component {
  template?: unknown;
  podSets?: DeclaredPodSet[];
  /** One for each pod set, in order. The operator merges them into the component as it creates it. */
  podSetInfos?: Overlay[];
}

interface AppWrapper extends KubeObject {
  spec?: { suspend?: boolean; components?: Component[] };
  status?: Conditions & { phase?: string };
}

export const appWrapper: JobKind<AppWrapper> = {
  framework: 'workload.codeflare.dev/appwrapper',
  resource: customResource('workload.codeflare.dev/v1beta2', 'AppWrapper'),
  ...bySpecSuspend,
  isDerived: true,
  roles: ({ metadata, spec }) =>
    (spec?.components ?? []).flatMap(rolesOf).map((role, index) => ({ ...role, name: `${metadata.name}-${index}` })),
  isActive: ({ status }) => holds(status, 'QuotaReserved'),
  isReady: ({ status }) => holds(status, 'PodsReady'),
  outcome({ status }) {
    if (status?.phase === 'Succeeded') return { succeeded: true, message: 'The AppWrapper succeeded' };
    // The components of a failed AppWrapper can be kept for a while, and need their quota until they go.
    const hasFailed = status?.phase === 'Failed' && !holds(status, 'ResourcesDeployed');
    return hasFailed ? { succeeded: false, message: 'The AppWrapper failed' } : undefined;
  },
};

function rolesOf(component: Component): Omit<Role, 'name'>[] {
  const podSets = podSetsIn(component);
  return podSets.map(({ path, count, ranks, nominal }, index) => {
    const base = withStoredContainers(uncheckedTemplate(valueAt(component, path)));
    return {
      count,
      ranks,
      nominal,
      template: overlaid(base, component.podSetInfos?.[index]),
      write(next) {
        const infos = podSets.map((_, each) => component.podSetInfos?.[each] ?? {});
        component.podSetInfos = infos.with(index, additions(overlayOf(base), overlayOf(next)));
      },
      restore() {
        component.podSetInfos = undefined;
      },
    };
  });
}
