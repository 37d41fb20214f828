import { type JsonObject, mergePatch, sameJson } from '../api/json.ts';
import { isJsonObject, type KubeObject, own } from '../api/meta.ts';
import type { KubeClient } from './client.ts';
import { hasStatus, isConflict, messageOf } from './errors.ts';
import type { Informer } from './informers/informer.ts';

const SWEEPS = 5;
const TORN = /\bstatus\.(\w+)\S*: (?:Required value|Invalid value: "?null)/g;

export interface StatusWrite {
  fieldManager: string;
  /** Every field that this manager owns: one that is left out is released. */
  status: object;
  /** The whole status that should result, the fields of other managers included. Defaults to `status`. */
  desired?: object;
}

/**
 * Applies a status on top of exactly the `observed` version. Apply cannot remove what another manager owns, so
 * whatever `observed` had, `desired` lacks and the apply left standing is removed by a second write, a merge patch.
 * If that one fails, the apply has still landed, and the informer holds its reply.
 */
export async function applyStatus<T extends KubeObject>(
  client: KubeClient,
  informer: Informer<T>,
  observed: T,
  { fieldManager, status, desired = status }: StatusWrite,
): Promise<T> {
  const options = { subresource: 'status', fieldManager };
  const patchTo = async (current: T, target: object | undefined): Promise<T> => {
    const patch = mergePatch(statusOf(current), target);
    if (!patch) return current;
    const body = { metadata: { resourceVersion: current.metadata.resourceVersion }, status: patch };
    const patched = await client.patch(informer.resource, current.metadata, body, options);
    informer.observe(patched);
    return patched;
  };
  // The server refuses an apply that leaves the status empty.
  if (sameJson(desired, {})) return patchTo(observed, {});
  const applyTo = ({ metadata: { name, namespace, resourceVersion } }: T): Promise<T> =>
    client.apply(informer.resource, { metadata: { name, namespace, resourceVersion }, status }, options);
  const reply = await applyTo(observed).catch(async (error) => {
    const torn = tornFields(error).map((field) => [field, own(desired as JsonObject, field)]);
    if (torn.length === 0) throw error;
    const mended = await patchTo(observed, { ...statusOf(observed), ...Object.fromEntries(torn) });
    if (mended === observed) throw error;
    return applyTo(mended);
  });
  const target = withoutLeftovers(statusOf(reply), statusOf(observed), desired, statusFieldsOf(reply));
  informer.observe(reply);
  // No later write would know the leftovers for such, so a change to the spec or the metadata must not save them.
  const sweep = (current: T, attempt: number): Promise<T> =>
    patchTo(current, target as object | undefined).catch(async (error) => {
      const mayRetry = isConflict(error) && attempt < SWEEPS;
      const fresh = mayRetry ? await client.get(informer.resource, reply.metadata) : undefined;
      if (!fresh || fresh.metadata.uid !== reply.metadata.uid || !sameJson(statusOf(fresh), statusOf(reply)))
        throw error;
      return sweep(fresh, attempt + 1);
    });
  return sweep(reply, 1);
}

/**
 * The fields of the status that an apply would have left in pieces. Where two managers each own a part of an entry,
 * leaving it out removes our part alone. The server refuses the rest, which lacks a required field or has become null.
 */
function tornFields(error: unknown): string[] {
  const complaints = hasStatus(error, 422) ? messageOf(error).matchAll(TORN) : [];
  return [...complaints].map(([, field = '']) => field);
}

function statusOf(object: KubeObject): object | undefined {
  return (object as { status?: object }).status;
}

/** What each manager owns under `status`, in the FieldsV1 format. It is how the server tells us the keys of lists. */
function statusFieldsOf({ metadata }: KubeObject): JsonObject[] {
  const entries = (metadata.managedFields ?? []).filter(isJsonObject);
  return descend(descend(entries, 'fieldsV1'), 'f:status');
}

function descend(fields: JsonObject[], step: string): JsonObject[] {
  return fields.map((set) => own(set, step)).filter(isJsonObject);
}

function withoutLeftovers(reply: unknown, observed: unknown, desired: unknown, fields: JsonObject[]): unknown {
  if (sameJson(reply, desired)) return reply;
  if (Array.isArray(reply) && Array.isArray(observed) && Array.isArray(desired)) {
    return listWithoutLeftovers(reply, observed, desired, fields);
  }
  if (!isJsonObject(reply) || !isJsonObject(observed) || !isJsonObject(desired)) return reply;
  const kept = Object.entries(reply)
    .filter(([key]) => own(observed, key) === undefined || own(desired, key) !== undefined)
    .map(([key, value]) => [
      key,
      withoutLeftovers(value, own(observed, key), own(desired, key), descend(fields, `f:${key}`)),
    ]);
  return Object.fromEntries(kept);
}

function listWithoutLeftovers(
  reply: unknown[],
  observed: unknown[],
  desired: unknown[],
  fields: JsonObject[],
): unknown[] {
  const sample = fields.flatMap((set) => Object.keys(set)).find((step) => /^[kv]:/.test(step));
  // An atomic list has no entries of its own: whoever applies it replaces it whole.
  if (!sample) return reply;
  const keys = sample.startsWith('k:') ? Object.keys(JSON.parse(sample.slice(2))) : undefined;
  const idOf = (entry: unknown): string =>
    JSON.stringify(keys ? keys.map((key) => own(entry as JsonObject, key)) : entry);
  const had = new Map(observed.map((entry) => [idOf(entry), entry]));
  const wanted = new Map(desired.map((entry) => [idOf(entry), entry]));
  const fieldsById = Map.groupBy(
    fields.flatMap((set) => Object.entries(set)).filter(([step]) => step.startsWith('k:')),
    ([step]) => idOf(JSON.parse(step.slice(2))),
  );
  return reply.flatMap((entry) => {
    const id = idOf(entry);
    if (had.has(id) && !wanted.has(id)) return [];
    const entryFields = (fieldsById.get(id) ?? []).map(([, set]) => set).filter(isJsonObject);
    return [withoutLeftovers(entry, had.get(id), wanted.get(id), entryFields)];
  });
}
