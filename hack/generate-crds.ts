/** Writes crds/ from the schemas in src/api/kueue. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { customResourceDefinitions } from '../src/api/kueue/crds.ts';

export const CRD_DIRECTORY = join(import.meta.dirname, '..', 'crds');

const HEADER = '# Generated from src/api/kueue by `node hack/generate-crds.ts`. Do not edit.\n';

/** The text of each file, by name. Kubernetes reads YAML 1.1, in which more plain words are booleans. */
export function renderCrds(): Map<string, string> {
  const options = { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 } as const;
  return new Map(
    customResourceDefinitions().map((crd) => [`${crd.metadata.name}.yaml`, HEADER + stringify(crd, options)]),
  );
}

if (import.meta.main) {
  mkdirSync(CRD_DIRECTORY, { recursive: true });
  for (const [name, text] of renderCrds()) writeFileSync(join(CRD_DIRECTORY, name), text);
}
