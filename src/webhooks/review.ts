/** Translates between an AdmissionReview and a hook. */
import type { Logger } from 'pino';
import { z } from 'zod';
import type { FieldError, KubeObject } from '../api/meta.ts';
import { diff } from '../kube/json-patch.ts';
import type { Answer, Hook } from './hook.ts';

const MAX_ERRORS = 20;

const kubeObject = z.custom<KubeObject>((value) => Boolean((value as KubeObject | null | undefined)?.metadata));

export const admissionReview = z.object({
  request: z.object({
    uid: z.string(),
    operation: z.enum(['CREATE', 'UPDATE']),
    namespace: z.string().optional(),
    subResource: z.string().optional(),
    dryRun: z.boolean().default(false),
    object: kubeObject,
    oldObject: kubeObject.nullish(),
  }),
});

type AdmissionRequest = z.output<typeof admissionReview>['request'];

export interface AdmissionResponse {
  uid: string;
  allowed: boolean;
  status?: { code: number; reason: string; message: string };
  warnings?: string[] | undefined;
  patchType?: 'JSONPatch';
  patch?: string;
}

/** Never rejects. A hook that throws refuses the write, unless it is one that fails open. */
export async function respond(hook: Hook, request: AdmissionRequest, log: Logger): Promise<AdmissionResponse> {
  const { uid, operation, object, namespace, subResource, dryRun } = request;
  try {
    const oldObject = request.oldObject ?? undefined;
    return responseOf(
      hook,
      request,
      await hook.review({ operation, object, oldObject, namespace, subResource, dryRun }),
    );
  } catch (err) {
    log.error({ err, kind: hook.resource.kind, namespace, name: object.metadata.name }, 'a webhook failed');
    const message = `Berth could not review this ${hook.resource.kind}: ${err instanceof Error ? err.message : err}`;
    if (hook.failurePolicy === 'Ignore') return { uid, allowed: true, warnings: [message] };
    return { uid, allowed: false, status: { code: 500, reason: 'InternalError', message } };
  }
}

function responseOf(hook: Hook, request: AdmissionRequest, answer: Answer<KubeObject>): AdmissionResponse {
  const { errors = [], warnings, object } = answer;
  const { uid } = request;
  if (errors.length > 0) {
    return { uid, allowed: false, warnings, status: { code: 403, reason: 'Forbidden', message: describe(errors) } };
  }
  const patch = hook.type === 'mutating' && object ? diff(request.object, object) : [];
  if (patch.length === 0) return { uid, allowed: true, warnings };
  const encoded = Buffer.from(JSON.stringify(patch)).toString('base64');
  return { uid, allowed: true, warnings, patchType: 'JSONPatch', patch: encoded };
}

function describe(errors: FieldError[]): string {
  const shown = errors.slice(0, MAX_ERRORS).map(({ path, message }) => `${path}: ${message}`);
  return [...shown, ...(errors.length > MAX_ERRORS ? [`and ${errors.length - MAX_ERRORS} more`] : [])].join('; ');
}
