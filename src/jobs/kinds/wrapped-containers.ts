import type { Container, PodTemplate } from '../../api/core.ts';

interface Written extends Container {
  command?: string[];
  args?: string[];
  securityContext?: object;
  imagePullPolicy?: string;
  terminationMessagePath?: string;
  terminationMessagePolicy?: string;
}

/**
 * An AppWrapper's template with its containers as Kueue stores them, for it stops a job whose Workload has any others.
 * Host ports and a sidecar's restart policy stay, though Kueue drops them: the pod cannot be placed without.
 */
export function withStoredContainers({ metadata, spec }: PodTemplate): PodTemplate {
  const stored = (container: Written): Written => {
    const { name, image, command, args, resources, securityContext, restartPolicy, ports } = container;
    const isLatest = /^[^@]*:latest(@|$)|^(.*\/)?[^/:@]+$/.test(image ?? '');
    return {
      name,
      image,
      command,
      args,
      resources,
      securityContext,
      restartPolicy,
      ports: spec.hostNetwork || ports?.some(({ hostPort }) => hostPort) ? ports : undefined,
      imagePullPolicy: container.imagePullPolicy || (isLatest ? 'Always' : 'IfNotPresent'),
      terminationMessagePath: container.terminationMessagePath || '/dev/termination-log',
      terminationMessagePolicy: container.terminationMessagePolicy || 'File',
    };
  };
  return {
    metadata,
    spec: { ...spec, containers: spec.containers.map(stored), initContainers: spec.initContainers?.map(stored) },
  };
}
