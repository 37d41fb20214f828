import { provisioningOf } from '../../admission/index.ts';
import { withCondition } from '../../api/conditions.ts';
import { sameJson } from '../../api/json.ts';
import { MANAGER, PROVISIONING_CONTROLLER } from '../../api/keys.ts';
import type { AdmissionCheck } from '../../api/kueue/index.ts';
import { isNotFound } from '../../kube/errors.ts';
import { applyStatus } from '../../kube/status.ts';
import { type WorkQueue, WritePriority } from '../../kube/workers/work-queue.ts';
import { follow } from '../../watch/follow.ts';
import type { Context } from '../context.ts';

/** Writes the `Active` condition of the AdmissionChecks that Berth runs. */
export class CheckActivityReconciler {
  readonly #context: Context;
  readonly #onChange: (check: string) => void;
  readonly #queue: WorkQueue;

  /** `onChange` is told of each check whose settings have changed, or may have. */
  constructor(context: Context, onChange: (check: string) => void) {
    this.#context = context;
    this.#onChange = onChange;
    this.#queue = context.workers.queue('provisioning-check', (name) => this.#reconcile(name));
  }

  async start(): Promise<void> {
    const { caches, log } = this.#context;
    caches.provisioningRequests.onServed(() => this.#changed(() => true));
    caches.provisioningConfigs.onChange((next, old) =>
      this.#changed(({ spec }) => spec?.parameters?.name === (next ?? old)?.metadata.name),
    );
    await follow(caches.admissionChecks, log, (name, next, old) => {
      if (!isOurs(next ?? old)) return;
      this.#queue.add(name, WritePriority.start);
      if (next?.metadata.generation !== old?.metadata.generation) this.#onChange(name);
    });
  }

  #changed(isConcerned: (check: AdmissionCheck) => boolean): void {
    for (const { metadata } of this.#context.caches.admissionChecks.values().filter(isOurs).filter(isConcerned)) {
      this.#queue.add(metadata.name, WritePriority.start);
      this.#onChange(metadata.name);
    }
  }

  async #reconcile(name: string): Promise<void> {
    const { client, caches, core, now } = this.#context;
    const check = caches.admissionChecks.get(name);
    const setup = check && provisioningOf(check, core.catalog);
    if (!check || !setup) return;
    const active =
      'config' in setup
        ? ({ status: 'True', reason: 'Active', message: 'Berth makes ProvisioningRequests for this check' } as const)
        : ({ status: 'False', reason: setup.reason, message: setup.message } as const);
    const change = { type: 'Active', ...active, observedGeneration: check.metadata.generation };
    const conditions = withCondition(check.status?.conditions, change, now());
    if (sameJson(conditions, check.status?.conditions)) return;
    const status = { conditions: conditions.filter(({ type }) => type === 'Active') };
    try {
      await applyStatus(client, caches.admissionChecks, check, {
        fieldManager: MANAGER.berth,
        status,
        desired: { conditions },
      });
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }
}

function isOurs(check: AdmissionCheck | undefined): boolean {
  return check?.spec?.controllerName === PROVISIONING_CONTROLLER;
}
