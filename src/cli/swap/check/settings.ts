/** Whether Berth can run on Kueue's configuration, and would take turns with it. */
import {
  type Configuration,
  type ConfigurationResult,
  parseConfiguration,
  writtenAt,
} from '../../../api/configuration/index.ts';
import { CONFIG_API_VERSION } from '../../../api/configuration/schema.ts';
import { type FieldError, keyOf } from '../../../api/meta.ts';
import { configFileOf, flagValue, type Installation, SETTINGS } from '../../cluster/installation.ts';
import { type ConfigFile, readConfigFile } from '../../settings/config-file.ts';
import { unsupportedSettings } from '../../settings/unsupported.ts';
import { type CheckContext, type Finding, finding } from './finding.ts';

type Parsed = ConfigurationResult & { name: string };

export interface Settings {
  /** The name of the file that was judged. */
  readonly source: string | undefined;
  readonly config: Configuration | undefined;
  readonly findings: readonly Finding[];
}

export async function judgeSettings(context: CheckContext, given: ConfigFile | undefined): Promise<Settings> {
  const { kueue, berth } = context;
  const [kueues, installed] = await Promise.all([
    parsedOf(context, kueue.installation),
    parsedOf(context, berth.installation),
  ]);
  const berths = given ? parse(given, berth.installation ?? kueue.installation) : installed;
  // Once Berth has taken over, Kueue's settings have no more say.
  const isOver = kueue.state === 'stopped' && berth.state === 'running';
  const judged = isOver ? berths : (berths ?? kueues);
  const findings = [
    ...(judged ? fileFindings(context, judged, judged === kueues ? kueue.installation : undefined) : []),
    ...(berths || isOver || kueues ? [] : unfound(context)),
    ...(isOver ? [] : gateFindings(kueue.installation)),
    ...leaseFindings(context, kueues, berths ?? kueues),
    ...droppedFrameworks(configOf(kueues), configOf(berths)),
  ];
  return { source: judged?.name, config: configOf(judged), findings };
}

async function parsedOf({ reader }: CheckContext, installation: Installation | undefined): Promise<Parsed | undefined> {
  if (!installation) return undefined;
  const hasFile = flagValue(installation.args, '--config') !== undefined;
  const file = await (hasFile ? configFileOf(reader.session, installation) : readConfigFile(undefined));
  return file && parse(file, installation);
}

function parse({ name, text }: ConfigFile, installation: Installation | undefined): Parsed {
  return { ...parseConfiguration(text, installation?.namespace), name };
}

function configOf(parsed: Parsed | undefined): Configuration | undefined {
  return parsed?.kind === 'valid' ? parsed.config : undefined;
}

function lines(errors: readonly FieldError[]): string[] {
  return errors.map(({ path, message }) => `${path}: ${message}`);
}

/** A lack of permission is told with the answer. */
function unfound({ kueue: { installation, signs }, reader }: CheckContext): Finding[] {
  const subjects = installation ? [`Deployment ${keyOf(installation)}`] : signs;
  return finding('config-not-found', 'warning', reader.session.unseen.has(SETTINGS) ? [] : subjects, {
    message: "Kueue's configuration is in no ConfigMap that could be found, so it was not checked",
    remedy: 'Give the file with --config.',
  });
}

function fileFindings({ shell }: CheckContext, parsed: Parsed, source: Installation | undefined): Finding[] {
  const errors = parsed.kind === 'invalid' ? parsed.errors : [];
  const isOld = errors.some(({ path, message }) => path === 'apiVersion' && message.startsWith('v1beta1'));
  const { fatal = [], warning = [] } = Object.groupBy(unsupportedSettings(parsed.written), ({ effect }) => effect);
  const { namespace = '', configMap } = source ?? {};
  const template = `go-template={{index .data ${JSON.stringify(configMap?.key)}}}`;
  const commands = configMap && [
    `${shell.kubectl('-n', namespace, 'get', 'configmap', configMap.name, '-o', template)} > berth-config.yaml`,
  ];
  const edit = (how: string): { remedy: string; commands?: string[] } => ({
    remedy: `${how} in ${commands ? 'a copy for Berth' : 'that file'}, and check it with --config.`,
    commands,
  });
  return [
    ...finding('config-v1beta1', 'blocker', isOld ? [parsed.name] : [], {
      message: 'The configuration is in v1beta1, which Berth does not read',
      ...edit(
        `Set apiVersion to ${CONFIG_API_VERSION}, and drop each block that says "enable: false" but internalCertManagement,`,
      ),
    }),
    ...finding('config-invalid', 'blocker', isOld ? [] : lines(errors), {
      message: `Berth would not start with ${parsed.name}`,
      ...edit('Mend these'),
    }),
    ...finding('config-unsupported', 'blocker', lines(fatal), {
      message: `${parsed.name} asks for what Berth does not do`,
      ...edit('If you can do without them, remove these'),
    }),
    ...finding('config-ignored', 'warning', lines(warning), {
      message: `${parsed.name} has settings that Berth does not act on`,
      remedy: 'None is needed. Remove them to quiet the warnings in its log.',
    }),
    ...finding('external-frameworks', 'warning', configOf(parsed)?.integrations.externalFrameworks ?? [], {
      message: 'Other controllers make the Workloads of these kinds; Berth admits them, and leaves the jobs alone',
      remedy: 'Keep those controllers running, and make sure that they use v1beta2.',
    }),
  ];
}

function gateFindings(kueue: Installation | undefined): Finding[] {
  const pairs = flagValue(kueue?.args ?? [], '--feature-gates')?.split(',') ?? [];
  const gates = pairs
    .filter((pair) => pair.trim())
    .map((pair) => pair.split('=').map((word) => word.trim()))
    .map(([name = '', value = '']) => [name, /^(1|t|true)$/i.test(value)] as const);
  const fatal = unsupportedSettings({ featureGates: Object.fromEntries(gates) }).filter((it) => it.effect === 'fatal');
  return finding('feature-gates', 'blocker', lines(fatal), {
    message: "Kueue's --feature-gates change what it does, and Berth behaves as the defaults do",
    remedy: `If you can do without them, take them out of the flag in Deployment ${kueue && keyOf(kueue)}.`,
  });
}

/** Kueue's Lease is in the namespace of its pod unless the file names one for it; Berth's follows `namespace` too. */
function leaseFindings(
  { kueue, berth }: CheckContext,
  kueues: Parsed | undefined,
  berths: Parsed | undefined,
): Finding[] {
  const leaseOf = (parsed: Parsed | undefined, home?: string): string | undefined => {
    const election = configOf(parsed)?.leaderElection;
    if (!parsed || !election) return undefined;
    const isNamed = writtenAt(parsed.written, 'leaderElection.resourceNamespace');
    const namespace = isNamed || !home ? election.resourceNamespace : home;
    return election.leaderElect ? keyOf({ namespace, name: election.resourceName }) : 'none';
  };
  const theirs = kueue.lease ?? leaseOf(kueues, kueue.installation?.namespace);
  const ours = berth.lease ?? leaseOf(berths);
  if (!theirs || !ours || (theirs === ours && ours !== 'none')) return [];
  const [namespace, name] = theirs.split('/');
  return finding(
    'lease-not-shared',
    kueue.state === 'stopped' ? 'warning' : 'blocker',
    [`Kueue's Lease: ${theirs}`, `Berth's Lease: ${ours}`],
    {
      message: 'The two share no Lease, so both would lead if both ran',
      remedy: name
        ? `Give Berth leaderElection: {leaderElect: true, resourceNamespace: ${namespace}, resourceName: ${name}}.`
        : "Set leaderElection.leaderElect: true in Kueue's configuration and in Berth's, and restart both.",
    },
  );
}

function droppedFrameworks(kueues: Configuration | undefined, berths: Configuration | undefined): Finding[] {
  const dropped = kueues?.integrations.frameworks.filter(
    (name) => berths?.integrations.frameworks.includes(name) === false,
  );
  return finding('frameworks-dropped', 'warning', dropped ?? [], {
    message:
      'Kueue queues kinds that Berth is not told to; waiting ones would never start, and new ones would skip the queue',
    remedy: "Add them to integrations.frameworks in Berth's configuration.",
  });
}
