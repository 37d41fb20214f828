import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { CRD_DIRECTORY, renderCrds } from '../../../hack/generate-crds.ts';
import { KUEUE_RESOURCES } from '../../../src/api/kueue/index.ts';

const UPSTREAM = process.env.BERTH_UPSTREAM;
const POD_SPEC = '.spec.podSets[].template.spec';

const ours = ({ plural, group }) => parse(readFileSync(join(CRD_DIRECTORY, `${plural}.${group}.yaml`), 'utf8'));
const theirs = ({ plural, group }) =>
  parse(readFileSync(join(UPSTREAM, 'crds/kueue', `${group}_${plural}.yaml`), 'utf8'));
const versionOf = (crd) => crd.spec.versions.find(({ name }) => name === 'v1beta2');

function* nodes(schema, path = '') {
  yield [path, schema];
  if (path === POD_SPEC) return;
  for (const [name, child] of Object.entries(schema.properties ?? {})) yield* nodes(child, `${path}.${name}`);
  if (schema.items) yield* nodes(schema.items, `${path}[]`);
  if (schema.additionalProperties) yield* nodes(schema.additionalProperties, `${path}{}`);
}

/** Every keyword of every field, except prose and CEL, whose behaviour the integration tests compare. */
function keywords(crd) {
  const entries = [...nodes(versionOf(crd).schema.openAPIV3Schema)].map(([path, node]) => {
    const { description, properties, items, additionalProperties, 'x-kubernetes-validations': rules, ...rest } = node;
    const spelled = { ...rest, required: rest.required?.toSorted(), pattern: rest.pattern?.replaceAll('\\/', '/') };
    return [path, path === POD_SPEC ? node.type : spelled];
  });
  return Object.fromEntries(entries);
}

test('crds/ is what `node hack/generate-crds.ts` writes', () => {
  const files = readdirSync(CRD_DIRECTORY).map((name) => [name, readFileSync(join(CRD_DIRECTORY, name), 'utf8')]);
  expect(Object.fromEntries(files)).toEqual(Object.fromEntries(renderCrds()));
  expect(files).toHaveLength(KUEUE_RESOURCES.length);
});

test.for(KUEUE_RESOURCES)('every field of $kind is described', (resource) => {
  const fields = [...nodes(versionOf(ours(resource)).schema.openAPIV3Schema)].filter(([path]) => !/[\]}]$/.test(path));
  expect(fields.filter(([, node]) => !node.description).map(([path]) => path)).toEqual(['.metadata']);
});

test('the types and the validation load no package', () => {
  const script = `
    const loaded = [];
    (await import('node:module')).registerHooks({ load: (url, context, next) => (loaded.push(url), next(url, context)) });
    await import('./src/api/kueue/index.ts');
    await import('./src/api/validation/index.ts');
    console.log(loaded.join('\\n'));`;
  const options = { cwd: join(CRD_DIRECTORY, '..'), encoding: 'utf8' };
  const loaded = execFileSync(process.execPath, ['--input-type=module', '-e', script], options);
  expect(loaded).toContain('kueue/resources.ts');
  expect(loaded).not.toContain('node_modules');
});

describe.skipIf(!UPSTREAM)("compared with Kueue's CRDs", () => {
  test.for(KUEUE_RESOURCES)('$kind has the same schema, apart from the opaque pod spec', (resource) => {
    expect(keywords(ours(resource))).toEqual(keywords(theirs(resource)));
  });

  test.for(KUEUE_RESOURCES)('$kind has the same names, subresources, selectable fields and columns', (resource) => {
    const [mine, other] = [ours(resource), theirs(resource)].map((crd) => {
      const { subresources, selectableFields, additionalPrinterColumns = [] } = versionOf(crd);
      const columns = additionalPrinterColumns.map(({ description, ...column }) => column);
      return {
        names: crd.spec.names,
        scope: crd.spec.scope,
        subresources: { ...subresources },
        selectableFields,
        columns,
      };
    });
    const added = resource.kind === 'Workload' ? ['Fit', 'Estimate', 'Message'] : [];
    expect({ ...mine, columns: mine.columns.filter(({ name }) => !added.includes(name)) }).toEqual(other);
  });

  test.for([
    ['a bound', (spec) => spec.properties.resourceGroups.maxItems++],
    ['a default', (spec) => delete spec.properties.stopPolicy.default],
    ['an enum', (spec) => spec.properties.stopPolicy.enum.pop()],
    ['a field', (spec) => delete spec.properties.cohortName],
    ['a required field', (spec) => spec.properties.resourceGroups.items.required.pop()],
    [
      'a list key',
      (spec) => spec.properties.resourceGroups.items.properties.flavors['x-kubernetes-list-map-keys'].pop(),
    ],
  ])('a change to %s is noticed', ([, change]) => {
    const resource = KUEUE_RESOURCES.find(({ kind }) => kind === 'ClusterQueue');
    const crd = ours(resource);
    change(versionOf(crd).schema.openAPIV3Schema.properties.spec);
    expect(keywords(crd)).not.toEqual(keywords(theirs(resource)));
  });
});
