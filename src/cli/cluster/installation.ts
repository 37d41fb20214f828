/** The controllers that are installed in a cluster, and how they are set up. */
import { posix } from 'node:path';
import { CONFIG_MAPS } from '../../api/core.ts';
import { type KubeObject, keyOf, own, type Resource } from '../../api/meta.ts';
import { DEPLOYMENTS } from '../../jobs/pods/resources.ts';
import type { ConfigFile } from '../settings/config-file.ts';
import type { Session } from './session.ts';

export const NAME_LABEL = 'app.kubernetes.io/name';
export const PRODUCT_SELECTOR = `${NAME_LABEL} in (berth,kueue)`;
/** What a user who may not read them is told was not seen. */
export const SETTINGS = "the controller's settings";

interface Container {
  name: string;
  command?: string[];
  args?: string[];
  volumeMounts?: { name: string; mountPath: string; subPath?: string }[];
}

interface Deployment extends KubeObject {
  spec: {
    replicas?: number;
    template: { spec: { containers: Container[]; volumes?: { name: string; configMap?: { name: string } }[] } };
  };
  status?: { readyReplicas?: number };
}

export interface Installation {
  readonly product: 'berth' | 'kueue';
  readonly namespace: string;
  /** Of its Deployment. */
  readonly name: string;
  readonly replicas: number;
  readonly isReady: boolean;
  readonly args: readonly string[];
  /** Where its Configuration file comes from. */
  readonly configMap: { readonly name: string; readonly key: string } | undefined;
}

/** Those that run come first, and of those Berth. Undefined if the user may not look. */
export async function installations(session: Session): Promise<Installation[] | undefined> {
  const listing = session.client.list(DEPLOYMENTS as Resource<Deployment>, { labelSelector: PRODUCT_SELECTOR });
  const deployments = await session.ifAllowed(SETTINGS, listing);
  const rank = ({ replicas, product }: Installation): number =>
    2 * Number(replicas === 0) + Number(product !== 'berth');
  return deployments?.flatMap(installationOf).sort((a, b) => rank(a) - rank(b));
}

export async function configFileOf(
  session: Session,
  { namespace, configMap }: Installation,
): Promise<ConfigFile | undefined> {
  if (!configMap) return undefined;
  const ref = { namespace, name: configMap.name };
  const found = await session.ifAllowed(SETTINGS, session.client.get(CONFIG_MAPS, ref));
  const text = own(found?.data, configMap.key);
  return text === undefined ? undefined : { name: `ConfigMap ${keyOf(ref)}`, text };
}

/** The value of `--name=value` or `--name value`. */
export function flagValue(args: readonly string[], name: string): string | undefined {
  const at = args.findLastIndex((arg) => arg === name || arg.startsWith(`${name}=`));
  return at < 0 ? undefined : args[at] === name ? args[at + 1] : args[at]?.slice(name.length + 1);
}

/** Of a Deployment or a pod that {@link PRODUCT_SELECTOR} matches. */
export function productOf({ metadata }: KubeObject): Installation['product'] {
  return metadata.labels?.[NAME_LABEL] === 'berth' ? 'berth' : 'kueue';
}

/** A dashboard may bear the same label, but takes no Configuration. */
export function isController({ command = [], args = [] }: Container): boolean {
  const words = [...command, ...args];
  return flagValue(words, '--config') !== undefined || words.includes('controller');
}

function installationOf({ metadata, spec: { replicas = 1, template }, status }: Deployment): Installation[] {
  const { name, namespace = '' } = metadata;
  for (const { command = [], args: given = [], volumeMounts = [] } of template.spec.containers.filter(isController)) {
    const args = [...command, ...given];
    const path = flagValue(args, '--config');
    const mount = volumeMounts.find(({ mountPath }) => [path, posix.dirname(path ?? '')].includes(mountPath));
    const source = template.spec.volumes?.find((volume) => volume.name === mount?.name)?.configMap;
    const configMap = source && { name: source.name, key: mount?.subPath ?? posix.basename(path ?? '') };
    return [
      {
        product: productOf({ metadata }),
        namespace,
        name,
        replicas,
        isReady: Boolean(status?.readyReplicas),
        args,
        configMap,
      },
    ];
  }
  return [];
}
