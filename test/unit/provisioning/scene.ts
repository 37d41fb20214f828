import { CatalogStore } from '../../../src/admission/catalog/catalog.ts';
import { StatusDraft } from '../../../src/lifecycle/draft.ts';
import { progressOf } from '../../../src/lifecycle/provisioning/check-progress.ts';
import { RESERVATION, reservationOf } from '../../../src/lifecycle/provisioning/identity.ts';
import { followProvisioning } from '../../../src/lifecycle/steps/provisioning.ts';
import { flavor, workload } from '../../harness/builders.ts';

const TIME = '2030-01-01T00:00:00Z';

/** Workload `w`, which holds quota and waits for the provisioning check `prov`. */
export class Scene {
  catalog = new CatalogStore();
  facts = { catalog: this.catalog, policy: {}, requests: new Map(), refusals: new Map() };
  workload;
  request;

  constructor(options = { gpu: 1 }, config = {}) {
    const parameters = { apiGroup: 'kueue.x-k8s.io', kind: 'ProvisioningRequestConfig', name: 'c' };
    const spec = { controllerName: 'kueue.x-k8s.io/provisioning-request', parameters };
    this.catalog.servesProvisioningRequests = true;
    this.catalog.admissionChecks.set('prov', { metadata: { name: 'prov' }, spec });
    this.configure(config);
    this.workload = workload({ name: 'w', ...options });
    this.workload.metadata.uid = 'uid';
    const podSetAssignments = this.workload.spec.podSets.map(({ name, count }) => ({ name, count }));
    this.workload.status = {
      admission: { clusterQueue: 'main', podSetAssignments },
      conditions: [{ type: 'QuotaReserved', status: 'True', lastTransitionTime: TIME }],
      admissionChecks: [{ name: 'prov', state: 'Pending', message: '', lastTransitionTime: TIME }],
    };
  }

  get check() {
    return this.workload.status.admissionChecks[0];
  }

  get progress() {
    return progressOf(this.workload, this.check, this.facts);
  }

  /** The names and the count of each pod set that is asked for. */
  get asked() {
    return this.progress.need.items?.map(({ podSets, count }) => `${podSets.join('+')} ${count}`) ?? [];
  }

  configure(config) {
    const spec = { provisioningClassName: 'class', ...config };
    this.catalog.provisioningConfigs.set('c', { metadata: { name: 'c' }, spec });
    return this;
  }

  assign(index, options) {
    this.catalog.flavors.set(options.name, flavor(options));
    this.workload.status.admission.podSetAssignments[index].flavors = { cpu: options.name };
    return this;
  }

  /** Makes this attempt's request, if need be, and gives it these conditions, all True. */
  answer(types, provisioningClassDetails?) {
    const { name, need } = this.progress;
    const annotations = { [RESERVATION]: reservationOf(this.workload), 'berth.dev/order': need?.digest };
    const ownerReferences = [{ kind: 'Workload', name: 'w', uid: 'uid', controller: true }];
    const conditions = types.map((type) => ({ type, status: 'True', message: `about ${type}` }));
    this.request = {
      metadata: this.facts.requests.get(`default/${name}`)?.metadata ?? { name, annotations, ownerReferences },
      spec: { provisioningClassName: 'class', podSets: [{ podTemplateRef: { name: `ppt-${name}-main` } }] },
      status: { conditions, provisioningClassDetails },
    };
    this.facts.requests.set(`default/${name}`, this.request);
    return this;
  }

  /** Returns the check as it is afterwards. */
  step() {
    const draft = new StatusDraft(this.workload, { now: Date.parse(TIME), provisioning: this.facts });
    followProvisioning(draft);
    this.workload = draft.workload;
    return this.check;
  }
}
