/** Writes the chart's CRDs and values.schema.json, then deploy/berth.yaml from the chart. */
import { execFileSync } from 'node:child_process';
import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DEFAULT_NAMESPACE } from '../src/api/configuration/index.ts';
import { ROOT, tool } from '../test/harness/child.ts';
import { CRD_DIRECTORY } from './generate-crds.ts';
import { renderValuesSchema } from './values-schema.ts';

const CHART = join(ROOT, 'charts/berth');
export const VALUES_SCHEMA = join(CHART, 'values.schema.json');
/** A copy of crds/, since Flux and others drop a link. */
const DEFINITIONS = join(CHART, 'definitions');
export const MANIFEST = join(ROOT, 'deploy/berth.yaml');

const HEADER = `# Generated from charts/berth by \`make manifests\`. Do not edit.
# To remove Berth and keep your queues: kubectl delete -f FILE -l app.kubernetes.io/name=berth
apiVersion: v1
kind: Namespace
metadata:
  name: ${DEFAULT_NAMESPACE}
`;

export function renderManifest(): string {
  const args = ['template', 'berth', CHART, '--namespace', DEFAULT_NAMESPACE];
  return HEADER + execFileSync(tool('helm'), args, { encoding: 'utf8', stdio: 'pipe' });
}

if (import.meta.main) {
  rmSync(DEFINITIONS, { recursive: true, force: true });
  cpSync(CRD_DIRECTORY, DEFINITIONS, { recursive: true });
  writeFileSync(VALUES_SCHEMA, renderValuesSchema());
  writeFileSync(MANIFEST, renderManifest());
}
