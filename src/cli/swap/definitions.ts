/** Whether the CRDs work without Kueue. */
import { join } from 'node:path';
import { KUEUE_RESOURCES, WORKLOADS } from '../../api/kueue/index.ts';
import type { KubeObject, Resource } from '../../api/meta.ts';
import { DEFINITIONS } from '../../kube/definitions.ts';
import { CRD_DIRECTORY } from '../preflight.ts';
import { type Finding, finding, onceStopped, type Scene } from './finding.ts';
import type { Commands, Shell } from './kubectl.ts';
import { MULTIKUEUE_RESOURCES } from './multikueue.ts';

const VERSION = WORKLOADS.version;

export interface Crd extends KubeObject {
  spec: {
    versions: { name: string; served: boolean; storage: boolean }[];
    conversion?: { strategy: string; webhook?: { clientConfig?: object } };
  };
  status?: { storedVersions?: string[] };
}

export const CRDS = DEFINITIONS as Resource<Crd>;

export async function definitionFindings({ reader, shell, kueue }: Scene): Promise<Finding[]> {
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
  return [
    ...finding('crd-missing', 'blocker', missing, {
      message: 'CRDs that Berth needs are not installed',
      remedy: "Install Berth's own. Where there are none at all, its chart does so.",
      commands: [shell.kubectl('create', ...missing.flatMap((name) => ['-f', join(CRD_DIRECTORY, `${name}.yaml`)]))],
    }),
    ...finding('crd-outdated', 'blocker', namesOf(outdated), {
      message: `CRDs do not both serve and store ${VERSION}`,
      remedy: 'Upgrade Kueue to v0.19, with its CRDs, and check again.',
    }),
    ...finding('stored-v1beta1', 'blocker', namesOf(stale), {
      message: 'Objects may still be stored as v1beta1, which only Kueue can convert',
      remedy: `While Kueue runs, write each object again, then record that all are ${VERSION}. Kueue needs no undoing of this.`,
      commands: namesOf(stale).map((name) => migration(shell, name)),
    }),
    ...finding('conversion-webhook', onceStopped(kueue), namesOf(converted), {
      message: "CRDs convert v1beta1 through Kueue's webhook; without Kueue, whatever touches that version fails",
      remedy: isSafe
        ? `Move your manifests and clients to ${VERSION}, then stop serving v1beta1. Undo this before Kueue starts again.`
        : `First have every object stored as ${VERSION}, and check again. Removing the webhook now would lose data.`,
      ...(isSafe && unconversion(shell, converted)),
    }),
  ];
}

export function crdName({ plural, group }: Resource): string {
  return `${plural}.${group}`;
}

function namesOf(crds: readonly Crd[]): string[] {
  return crds.map(({ metadata }) => metadata.name);
}

function migration(shell: Shell, name: string): string {
  const status = JSON.stringify({ status: { storedVersions: [VERSION] } });
  return [
    shell.kubectl('annotate', name, '--all', '-A', '--overwrite', `berth.dev/stored-as=${VERSION}`),
    shell.kubectl('patch', 'crd', name, '--subresource=status', '--type=merge', '-p', status),
  ].join(' && ');
}

/** The undoing leaves out the CA bundle, which Kueue or cert-manager injects again. */
function unconversion(shell: Shell, crds: readonly Crd[]): Commands {
  const patches = (served: boolean, conversionOf: (crd: Crd) => object): string[] => {
    const alike = Map.groupBy(crds, (crd) =>
      JSON.stringify([
        ...crd.spec.versions.flatMap((version, index) =>
          version.served && version.name !== VERSION
            ? [
                { op: 'test', path: `/spec/versions/${index}/name`, value: version.name },
                { op: 'replace', path: `/spec/versions/${index}/served`, value: served },
              ]
            : [],
        ),
        { op: 'replace', path: '/spec/conversion', value: conversionOf(crd) },
      ]),
    );
    return [...alike].map(([patch, each]) =>
      shell.kubectl('patch', 'crd', ...namesOf(each), '--type=json', '-p', patch),
    );
  };
  return {
    commands: patches(false, () => ({ strategy: 'None' })),
    undo: patches(true, ({ spec: { conversion } }) => ({
      ...conversion,
      webhook: { ...conversion?.webhook, clientConfig: { ...conversion?.webhook?.clientConfig, caBundle: undefined } },
    })),
  };
}
