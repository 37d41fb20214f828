import { ADMISSION_GATED_BY } from '../keys.ts';
import type { FieldError } from '../meta.ts';
import { keyStep, quoted } from './errors.ts';
import { isDnsSubdomain } from './names.ts';

const PATH = `metadata.annotations${keyStep(ADMISSION_GATED_BY)}`;
const DOMAIN_AND_PATH = /^([^/]+)\/[-\w/.~%!$&'()*+;=:]+$/;
const MAX_LENGTH = 63;

/** Checks the `admission-gated-by` annotation of a job or a Workload. An update that leaves it alone always passes. */
export function validateAdmissionGates(
  value: string | undefined,
  oldValue: string | undefined,
  isUpdate: boolean,
): FieldError[] {
  if (isUpdate && value === oldValue) return [];
  if (value !== undefined && typeof value !== 'string') return [{ path: PATH, message: 'must be a string' }];
  const allowed = isUpdate ? new Set(gatesIn(oldValue)) : undefined;
  const seen = new Set<string>();
  const errors: FieldError[] = [];
  for (const gate of gatesIn(value)) {
    const problem = seen.has(gate) ? 'is listed twice' : problemWith(gate, allowed);
    if (problem) errors.push({ path: PATH, message: `gate ${quoted(gate)} ${problem}` });
    seen.add(gate);
  }
  return errors;
}

function gatesIn(value: unknown): string[] {
  return typeof value === 'string' && value.trim() !== '' ? value.split(',').map((gate) => gate.trim()) : [];
}

function problemWith(gate: string, allowed: Set<string> | undefined): string | undefined {
  if (gate.length > MAX_LENGTH) return `is longer than ${MAX_LENGTH} characters`;
  if (!isDnsSubdomain(DOMAIN_AND_PATH.exec(gate)?.[1]))
    return 'must be a domain and a path, such as example.com/budget';
  return allowed?.has(gate) === false ? 'cannot be added after creation; gates can only be removed' : undefined;
}
