/** Whether the CRDs work without Kueue. */
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { KUEUE_RESOURCES, WORKLOADS } from '../../../api/kueue/index.ts';
import type { KubeObject, Resource } from '../../../api/meta.ts';
import { DEFINITIONS } from '../../../kube/informers/definitions.ts';
import { CRD_DIRECTORY } from '../../controller/preflight.ts';
import type { Commands, Shell } from '../kubectl.ts';
import { oldManagerFindings } from './field-managers.ts';
import { type CheckContext, type Finding, finding, onceStopped } from './finding.ts';
import { MULTIKUEUE_RESOURCES } from './multikueue.ts';

const VERSION = WORKLOADS.version;
const SAVED = 'kueue-crds';

export interface Crd extends KubeObject {
  spec: {
    versions: {
      name: string;
      served: boolean;
      storage: boolean;
      schema?: { openAPIV3Schema?: { properties?: object } };
    }[];
    conversion?: { strategy: string };
  };
  status?: { storedVersions?: string[] };
}

export const CRDS = DEFINITIONS as Resource<Crd>;

export async function definitionFindings(context: CheckContext): Promise<Finding[]> {
  const { reader, shell, kueue } = context;
  const refs = [...KUEUE_RESOURCES, ...MULTIKUEUE_RESOURCES].map((resource) => ({ name: crdName(resource) }));
  const crds = await reader.named(CRDS, refs);
  if (!crds) return [];
  const missing = KUEUE_RESOURCES.map(crdName).filter((name) => !namesOf(crds).includes(name));
  const current = crds.filter(({ spec }) => spec.versions.some((v) => v.name === VERSION && v.served && v.storage));
  const outdated = crds.filter((crd) => !current.includes(crd));
  const stale = current.filter(({ status }) => status?.storedVersions?.some((name) => name !== VERSION));
  const converted = crds.filter(({ spec }) => spec.conversion?.strategy === 'Webhook');
  // Without the webhook, an object that is still stored in the old version would lose the fields that were renamed.
  const isSafe = converted.every((crd) => current.includes(crd) && !stale.includes(crd));
  const unconverted = current.filter((crd) => !converted.includes(crd) && !hasOneSchema(crd));
  const creation = shell.kubectl('create', ...missing.flatMap((name) => ['-f', join(CRD_DIRECTORY, `${name}.yaml`)]));
  return [
    ...finding('crd-missing', 'blocker', missing, {
      message: 'CRDs that Berth needs are not installed',
      // Helm would refuse CRDs that it did not create.
      ...(crds.length === 0
        ? { remedy: "There is nothing to swap. Berth's chart and its manifest both install them." }
        : { remedy: "Add Berth's own.", commands: [creation] }),
    }),
    ...finding('crd-outdated', 'blocker', namesOf(outdated), {
      message: `CRDs do not both serve and store ${VERSION}`,
      remedy: 'Upgrade Kueue to v0.19, with its CRDs, and check again.',
    }),
    ...finding('stored-v1beta1', 'blocker', namesOf(stale), {
      message: 'Objects may still be stored as v1beta1, which only Kueue can convert',
      remedy: `While Kueue runs, write each object again, then record that all are ${VERSION}. Kueue needs no undoing of this.`,
      commands: [migration(shell, namesOf(stale))],
    }),
    ...finding('conversion-webhook', onceStopped(kueue), namesOf(converted), {
      message: "CRDs convert v1beta1 through Kueue's webhook; without Kueue, whatever touches that version fails",
      remedy: isSafe
        ? `Move your manifests and clients to ${VERSION}, then stop serving v1beta1. Undo this before Kueue starts again.`
        : `First have every object stored as ${VERSION}, and check again. Removing the webhook now would lose data.`,
      ...(isSafe && unconversion(shell, converted)),
    }),
    ...(await oldManagerFindings(context, (resource) => namesOf(unconverted).includes(crdName(resource)))),
  ];
}

export function crdName({ plural, group }: Resource): string {
  return `${plural}.${group}`;
}

function namesOf(crds: readonly Crd[]): string[] {
  return crds.map(({ metadata }) => metadata.name);
}

function hasOneSchema({ spec: { versions } }: Crd): boolean {
  const [first, ...others] = versions.map(({ schema }) => schema?.openAPIV3Schema?.properties);
  return others.length > 0 && others.every((fields) => isDeepStrictEqual(fields, first));
}

/** Runs the steps for each `$crd`, and stops at the first failure. */
function forEach(names: readonly string[], ...steps: string[]): string {
  return `(for crd in ${names.join(' ')}; do ${steps.join(' && ')} || exit; done)`;
}

function migration(shell: Shell, names: readonly string[]): string {
  const status = JSON.stringify({ status: { storedVersions: [VERSION] } });
  return forEach(
    names,
    `${shell.kubectl('annotate')} "$crd" --all -A --overwrite berth.dev/stored-as=${VERSION}`,
    `${shell.kubectl('patch', 'crd', '--subresource=status', '--type=merge', '-p', status)} "$crd"`,
  );
}

/** A copy is kept only once its patch has passed, so a second run cannot overwrite it. */
function unconversion(shell: Shell, crds: readonly Crd[]): Commands {
  const commands = [...Map.groupBy(crds, (crd) => JSON.stringify(retirement(crd)))].map(([patch, alike]) =>
    forEach(
      namesOf(alike),
      `mkdir -p ${SAVED}`,
      `${shell.kubectl('get', 'crd', '-o', 'yaml')} "$crd" > ${SAVED}/new`,
      `${shell.kubectl('patch', 'crd', '--type=json', '-p', patch)} "$crd"`,
      `mv ${SAVED}/new "${SAVED}/$crd.yaml"`,
    ),
  );
  const restore = `grep -v '^  resourceVersion:' "$crd" | ${shell.kubectl('replace', '-f', '-')}`;
  return { commands, undo: [forEach([`${SAVED}/*.yaml`], restore)] };
}

/**
 * An apply converts the object to the version of each of its field managers, served or not, and checks it against that
 * version's schema. So the old version must stay, with the schema of the new.
 */
function retirement({ spec: { versions } }: Crd): object[] {
  const from = `/spec/versions/${versions.findIndex(({ name }) => name === VERSION)}/schema`;
  const retire = (name: string, at: string): object[] => [
    { op: 'test', path: `${at}/name`, value: name },
    { op: 'replace', path: `${at}/served`, value: false },
    { op: 'copy', from, path: `${at}/schema` },
    // The API server refuses selectable fields on only one of two versions whose schemas are equal.
    { op: 'add', path: `${at}/schema/openAPIV3Schema/description`, value: 'Retired' },
  ];
  return [
    { op: 'test', path: '/spec/conversion/strategy', value: 'Webhook' },
    { op: 'replace', path: '/spec/conversion', value: { strategy: 'None' } },
    ...versions.flatMap(({ name }, index) => (name === VERSION ? [] : retire(name, `/spec/versions/${index}`))),
  ];
}
