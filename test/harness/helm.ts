import { execFile } from 'node:child_process';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { parse, parseAllDocuments } from 'yaml';
import type { Json } from './api.ts';
import { type Berth, type BerthOptions, startBerth } from './berth.ts';
import { ROOT, tool } from './child.ts';
import type { Cluster } from './cluster.ts';

export const CHART = join(ROOT, 'charts/berth');

/** Returns stdout. `input` is for `--values -`. A failure throws, with stderr in the message. */
export async function helm(args: string[], input = '', env: NodeJS.ProcessEnv = {}): Promise<string> {
  const run = promisify(execFile)(process.env.BERTH_HELM || tool('helm'), args, {
    env: { ...process.env, ...env },
    maxBuffer: 2 ** 26,
  });
  run.child.stdin?.on('error', () => {}).end(input);
  return (await run).stdout;
}

/** The chart's objects, without a cluster. `values` may be YAML text. */
export async function renderChart(values: Json = {}, namespace = 'kueue-system', ...args: string[]): Promise<Json[]> {
  const input = typeof values === 'string' ? values : JSON.stringify(values);
  const text = await helm(['template', 'berth', CHART, '--namespace', namespace, '--values', '-', ...args], input);
  return parseAllDocuments(text)
    .map((document) => document.toJS())
    .filter(Boolean);
}

/** Runs what the installed Deployment would: as its account, with its arguments and its ConfigMap, on free ports. */
export async function startInstalledBerth(
  cluster: Cluster,
  namespace: string,
  { command, args: more = [] }: BerthOptions = {},
): Promise<Berth> {
  const { serviceAccountName, containers, volumes } = (await cluster.api.get('Deployment', 'berth', namespace)).spec
    .template.spec;
  const [{ args, volumeMounts }] = containers;
  const isConfig = (arg: string): boolean => arg.startsWith('--config=');
  const file = args.find(isConfig).split('=')[1];
  const mount = volumeMounts.find(({ mountPath }: Json) => mountPath === dirname(file));
  const { configMap } = volumes.find(({ name }: Json) => name === mount.name);
  const { data } = await cluster.api.get('ConfigMap', configMap.name, namespace);
  return startBerth(cluster, {
    command,
    kubeconfig: await cluster.kubeconfigFor({ serviceAccount: serviceAccountName, namespace }),
    config: parse(data[basename(file)]),
    args: [...args.slice(1).filter((arg: string) => !isConfig(arg)), ...more],
  });
}

/** Helm on the cluster, with its caches in the cluster's directory. */
export function helmOn(cluster: Cluster, namespace: string, args: string[], values: Json = {}): Promise<string> {
  const valued = args[0] === 'uninstall' ? [] : ['--values', '-'];
  const target = ['--kubeconfig', cluster.kubeconfig, '--namespace', namespace];
  return helm([...args, ...valued, ...target], JSON.stringify(values), {
    KUBECACHEDIR: join(cluster.dir, 'helm-cache'),
  });
}
