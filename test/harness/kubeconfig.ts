import { writeFileSync } from 'node:fs';
import { stringify } from 'yaml';

/** One cluster and one user of a kubeconfig, under the file's own keys and with certificates inlined. */
export interface Access {
  cluster: { server: string; 'certificate-authority-data'?: string; 'insecure-skip-tls-verify'?: boolean };
  user: {
    token?: string;
    'client-certificate-data'?: string;
    'client-key-data'?: string;
    as?: string;
    'as-groups'?: string[];
  };
}

export function writeKubeconfig(path: string, { cluster, user }: Access): string {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'berth',
    clusters: [{ name: 'berth', cluster }],
    users: [{ name: 'berth', user }],
    contexts: [{ name: 'berth', context: { cluster: 'berth', user: 'berth' } }],
  };
  writeFileSync(path, stringify(config), { mode: 0o600 });
  return path;
}
