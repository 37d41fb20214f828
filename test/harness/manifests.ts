import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import type { Api, Json } from './api.ts';
import { ROOT } from './child.ts';
import { eventually } from './eventually.ts';

/** `berth`, `upstream`, or files and directories of CRDs (where those two words may stand too). */
export type Crds = string | string[] | false;

/** The objects in a YAML file, or in those of a directory. */
export function readManifests(path: string): Json[] {
  if (statSync(path).isDirectory()) {
    const files = readdirSync(path).filter((name) => /\.ya?ml$/.test(name));
    return files.sort().flatMap((name) => readManifests(join(path, name)));
  }
  const documents = parseAllDocuments(readFileSync(path, 'utf8'));
  const error = documents.flatMap(({ errors }) => errors)[0];
  if (error) throw new Error(`${path}: ${error.message}`);
  return documents.map((document) => document.toJS({ maxAliasCount: -1 })).filter(Boolean);
}

function locate(source: string): string {
  if (source === 'berth') return join(ROOT, 'crds');
  if (source !== 'upstream') return source;
  if (!process.env.BERTH_UPSTREAM) throw new Error('Set BERTH_UPSTREAM to a directory that holds crds/kueue.');
  return join(process.env.BERTH_UPSTREAM, 'crds/kueue');
}

export function readCrds(crds: Crds): Json[] {
  return crds ? [crds].flat().map(locate).flatMap(readManifests) : [];
}

/** Returns once every kind can be listed. The API server takes seconds over each large CRD, and goes one by one. */
export async function installCrds(api: Api, definitions: Json[]): Promise<void> {
  await Promise.all(definitions.map((definition) => api.apply(definition)));
  await Promise.all(
    definitions.map(({ metadata }) =>
      eventually(() => api.list(metadata.name), { what: `CRD ${metadata.name}`, timeout: 180_000 }),
    ),
  );
}
