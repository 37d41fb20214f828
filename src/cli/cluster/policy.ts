/** The settings by which a command judges: the user's, else the installed controller's, else the defaults. */
import type { Policy } from '../../admission/index.ts';
import { type Configuration, defaultConfiguration, parseConfiguration } from '../../api/configuration/index.ts';
import { FRAMEWORKS } from '../../api/configuration/schema.ts';
import type { Timing } from '../../reports/explain/estimator.ts';
import { checkConfigFile, readConfigFile } from '../settings/config-file.ts';
import { TUNING, type Tuning } from '../settings/flags.ts';
import { configFileOf, flagValue, type Installation, installations, SETTINGS } from './installation.ts';
import type { Session } from './session.ts';

export interface KnownPolicy extends Policy, Timing {
  readonly isKueues: boolean;
  /** Why the defaults stand in for the controller's Configuration, if they do. */
  readonly assumedBecause: string | undefined;
}

export async function policyOf(session: Session): Promise<KnownPolicy> {
  const { config: path, fit } = session.flags;
  const given = path === undefined ? undefined : checkConfigFile(await readConfigFile(path)).config;
  const [installed] = (await installations(session)) ?? [];
  const found = given ?? (await installedConfig(session, installed));
  const [config, assumedBecause] = typeof found === 'string' ? [lenientConfig(), found] : [found];
  const tuning = tuningOf(installed?.product === 'berth' ? installed.args : []);
  // A command looks at one moment, in which no slot lapses.
  return {
    ...tuning,
    slotLapseMs: Infinity,
    fit: fit ?? tuning.fit,
    config,
    isKueues: installed?.product === 'kueue',
    assumedBecause,
  };
}

/** Or else why there is none. Settings that Berth would refuse to start with are for `berth check` to report. */
async function installedConfig(session: Session, installed: Installation | undefined): Promise<Configuration | string> {
  if (installed && flagValue(installed.args, '--config') === undefined)
    return defaultConfiguration(installed.namespace);
  const file = installed && (await configFileOf(session, installed));
  if (!file)
    return `the controller's Configuration ${session.unseen.has(SETTINGS) ? 'may not be read' : 'was not found'}`;
  const result = parseConfiguration(file.text, installed.namespace);
  return result.kind === 'valid' ? result.config : `${file.name} cannot be used (see berth check)`;
}

/** Not knowing which kinds are queued, it takes them all to be. */
export function lenientConfig(): Configuration {
  const config = defaultConfiguration();
  return { ...config, integrations: { ...config.integrations, frameworks: [...FRAMEWORKS] } };
}

/** A controller with a flag that this version cannot read still has the default. */
export function tuningOf(args: readonly string[]): Tuning {
  const settings = Object.entries(TUNING).map(([setting, { long = '', parseArg, defaultValue }]) => {
    const text = flagValue(args, long);
    try {
      return [setting, text === undefined ? defaultValue : parseArg?.(text, undefined)];
    } catch {
      return [setting, defaultValue];
    }
  });
  return Object.fromEntries(settings);
}
