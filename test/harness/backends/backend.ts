import type { Access } from '../kubeconfig.ts';

export interface BackendOptions {
  /** A private directory that lasts as long as the cluster. */
  dir: string;
  apiServerOnly: boolean;
}

export interface Backend {
  access: Access;
  /** Others use this cluster too, so only what the tests made may be touched. */
  shared: boolean;
  /** A node lifecycle controller runs, so simulated nodes must renew Leases. */
  monitorsNodes: boolean;
  /** Process ids by component, where the control plane runs on this machine. */
  pids(): Record<string, number>;
  /** Makes a webhook port reachable: `listen` is the address to bind, `host` the one that the API server dials. */
  exposeWebhook(port: number): Promise<{ listen: string; host: string }>;
  restartApiServer(whileDown?: () => Promise<unknown>): Promise<void>;
  /** Called once the CRDs are in: the garbage collector looks for new kinds only every 30 seconds. */
  startControllers?(): void;
  stop(): Promise<void>;
}
