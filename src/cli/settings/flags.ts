import { InvalidArgumentError, Option, type OptionValues } from 'commander';
import { parseDuration } from '../../api/duration.ts';
import type { Settings } from '../../controllers/settings.ts';

/** The settings that come from flags, since the configuration file has no field for them. */
export type Tuning = Omit<Settings, 'config' | 'namespace'>;

export interface ControllerFlags {
  kubeconfig: string | undefined;
  context: string | undefined;
  config: string | undefined;
  webhookUrl: URL | undefined;
  logLevel: string;
  tuning: Tuning;
}

/** A new setting takes one row here. */
export const TUNING: Record<keyof Tuning, Option> = {
  fit: choice('--fit <mode>', 'what to do about jobs that fit no node', ['enforce', 'advise', 'off'], 'enforce'),
  assumesExtendedTolerations: boolean(
    '--assume-extended-tolerations <boolean>',
    'whether the cluster lets pods tolerate taints named after the extended resources that they request',
  ),
  minValuesPolicy: choice(
    '--min-values-policy <policy>',
    "Karpenter's setting of the same name",
    ['strict', 'best-effort'],
    'strict',
  ),
  holdAfterMs: duration(
    '--hold-after <duration>',
    'let a job that has had quota but no room for this long hold nodes',
    '10m',
  ),
  holdExpiryMs: duration('--hold-expiry <duration>', 'end a hold that makes no progress for this long', '1h'),
  raceTimeoutMs: duration(
    '--race-timeout <duration>',
    'requeue a starting gang that has lost room for this long',
    '30s',
  ),
  roomGraceMs: duration('--room-grace <duration>', 'requeue a running gang that has lost room for this long', '1m'),
  scaleUpGraceMs: duration(
    '--scale-up-grace <duration>',
    'requeue a starting gang whose new nodes have been refused for this long',
    '20s',
  ),
  stockOutBackoffMs: duration(
    '--stock-out-backoff <duration>',
    'after that, avoid the node group or NodePool for this long, and longer each time',
    '1m',
  ),
  autoscalerTimeoutMs: duration(
    '--autoscaler-timeout <duration>',
    'take Cluster Autoscaler to be gone once its status is this old',
    '10m',
  ),
  slotLapseMs: duration(
    '--slot-lapse <duration>',
    'free the room of a gang that has had no pod on a node for this long',
    '10m',
  ),
  publishesEstimates: boolean(
    '--publish-estimates <boolean>',
    'whether the first Workloads of each queue show when they should start',
  ),
};

export const CONNECTION_OPTIONS: readonly Option[] = [
  new Option('--kubeconfig <file>', 'by default $KUBECONFIG, the service account or ~/.kube/config'),
  new Option('--context <name>', 'the kubeconfig context, by default the current one'),
];

export const CONTROLLER_OPTIONS: readonly Option[] = [
  ...CONNECTION_OPTIONS,
  new Option('--config <file>', "Kueue's Configuration file, v1beta2"),
  new Option('--webhook-url <url>', 'where the API server reaches Berth; needed out of cluster').argParser(webhookUrl),
  choice('--log-level <level>', 'the least severe level to log', ['trace', 'debug', 'info', 'warn', 'error'], 'info'),
  ...Object.values(TUNING),
];

export function controllerFlags(values: OptionValues): ControllerFlags {
  const { kubeconfig, context, config, webhookUrl, logLevel } = values;
  const tuning = Object.entries(TUNING).map(([setting, option]) => [setting, values[option.attributeName()]]);
  return { kubeconfig, context, config, webhookUrl, logLevel, tuning: Object.fromEntries(tuning) };
}

function choice(flags: string, description: string, choices: string[], fallback: string): Option {
  return new Option(flags, description).choices(choices).default(fallback);
}

function boolean(flags: string, description: string): Option {
  return new Option(flags, description).default(true).argParser((text) => {
    if (text !== 'true' && text !== 'false') throw new InvalidArgumentError('Give true or false.');
    return text === 'true';
  });
}

function duration(flags: string, description: string, fallback: string): Option {
  return new Option(flags, description).argParser(milliseconds).default(milliseconds(fallback), fallback);
}

export function milliseconds(text: string): number {
  const ms = parseDuration(text) ?? 0;
  // Node's timers cannot wait for longer than 2^31 ms.
  if (ms < 1 || ms >= 2 ** 31)
    throw new InvalidArgumentError('Give a duration from 1ms to 596h, such as 30s or 1h30m.');
  return ms;
}

function webhookUrl(text: string): URL {
  const url = URL.parse(text);
  if (url?.protocol !== 'https:' || url.href !== `${url.origin}/`) {
    throw new InvalidArgumentError('Give https://HOST:PORT and nothing more, such as https://127.0.0.1:9443.');
  }
  if (url.port === '0' || ['0.0.0.0', '[::]'].includes(url.hostname)) {
    throw new InvalidArgumentError('Give an address and a port that the API server can connect to.');
  }
  return url;
}
