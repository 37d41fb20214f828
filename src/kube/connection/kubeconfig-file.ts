/** One kubeconfig file. As in kubectl, an entry may be incomplete for as long as it is not used. */
import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { readDocuments, textOf } from '../../api/documents.ts';
import { messageOf } from '../errors.ts';

const text = z.string().optional();
const texts = z.array(z.string());

const clusterSchema = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': z.boolean().optional(),
  'tls-server-name': text,
  'proxy-url': text,
  'disable-compression': z.boolean().optional(),
  extensions: z.array(z.object({ name: text, extension: z.unknown().optional() })).optional(),
});

const execSchema = z.object({
  apiVersion: text,
  command: text,
  args: texts.optional(),
  env: z.array(z.object({ name: z.string().default(''), value: z.string().default('') })).optional(),
  installHint: text,
  provideClusterInfo: z.boolean().optional(),
  interactiveMode: text,
});

const userSchema = z.object({
  token: text,
  tokenFile: text,
  /** The JavaScript client's spelling. */
  'token-file': text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  username: text,
  password: text,
  as: text,
  'as-uid': text,
  'as-groups': texts.optional(),
  'as-user-extra': z.record(z.string(), texts).optional(),
  exec: execSchema.optional(),
  'auth-provider': z.object({ name: text, config: z.record(z.string(), z.unknown()).optional() }).optional(),
});

const contextSchema = z.object({ cluster: text, user: text, namespace: text });

const fileSchema = z.object({
  clusters: z.array(z.object({ name: text, cluster: clusterSchema.default({}) })).default([]),
  users: z.array(z.object({ name: text, user: userSchema.default({}) })).default([]),
  contexts: z.array(z.object({ name: text, context: contextSchema.default({}) })).default([]),
  'current-context': text,
});

export type Kubeconfig = z.output<typeof fileSchema>;
export type Cluster = z.output<typeof clusterSchema> & { server: string };
export type User = z.output<typeof userSchema>;
export type Exec = z.output<typeof execSchema>;

/** The paths in the result are absolute. */
export function readKubeconfig(file: string): Kubeconfig {
  const beside = (path: string | undefined): string | undefined => path && resolve(dirname(file), path);
  const config = parse(file);
  for (const { cluster } of config.clusters)
    cluster['certificate-authority'] = beside(cluster['certificate-authority']);
  for (const { user } of config.users) {
    user.tokenFile ||= user['token-file'];
    for (const key of ['client-certificate', 'client-key', 'tokenFile'] as const) user[key] = beside(user[key]);
    if (user.exec?.command?.includes('/')) user.exec.command = beside(user.exec.command);
  }
  return config;
}

function parse(file: string): Kubeconfig {
  try {
    const read = readDocuments(textOf(readFileSync(file)));
    if ('error' in read) throw new Error(read.error);
    const { data, error } = fileSchema.safeParse(read.documents[0] ?? {});
    if (data) return data;
    throw new Error(error.issues.map(({ path, message }) => `${z.core.toDotPath(path) || '(file)'}: ${message}`)[0]);
  } catch (error) {
    throw new Error(`cannot read kubeconfig ${JSON.stringify(file)}: ${messageOf(error)}`);
  }
}
