/** Cluster Autoscaler's ProvisioningRequest, and the PodTemplates that it refers to. */
import type { PodTemplate, StatusCondition } from './core.ts';
import type { KubeObject, Resource } from './meta.ts';

/** Pod annotations. */
export const CONSUME_REQUEST = 'autoscaling.x-k8s.io/consume-provisioning-request';
export const CLASS_NAME = 'autoscaling.x-k8s.io/provisioning-class-name';

export interface ProvisioningRequest extends KubeObject {
  spec: {
    provisioningClassName: string;
    podSets: { podTemplateRef: { name: string }; count: number }[];
    parameters?: Record<string, string> | undefined;
  };
  status?: { conditions?: StatusCondition[]; provisioningClassDetails?: Record<string, string> };
}

export interface PodTemplateObject extends KubeObject {
  template?: PodTemplate;
}

export const PROVISIONING_REQUESTS: Resource<ProvisioningRequest> = {
  group: 'autoscaling.x-k8s.io',
  version: 'v1',
  kind: 'ProvisioningRequest',
  plural: 'provisioningrequests',
  namespaced: true,
};

export const POD_TEMPLATES: Resource<PodTemplateObject> = {
  group: '',
  version: 'v1',
  kind: 'PodTemplate',
  plural: 'podtemplates',
  namespaced: true,
};

/** The ConfigMap by which a running Cluster Autoscaler shows. */
export const AUTOSCALER_STATUS = { namespace: 'kube-system', name: 'cluster-autoscaler-status' };
