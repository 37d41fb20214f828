/** The settings by which a command judges: the user's, else the installed controller's, else the defaults. */
import type { Policy } from '../../admission/catalog.ts';
import { type Configuration, defaultConfiguration, parseConfiguration } from '../../api/configuration.ts';
import { FRAMEWORKS } from '../../api/configuration-schema.ts';
import { checkConfigFile, readConfigFile } from '../config-file.ts';
import { TUNING, type Tuning } from '../flags.ts';
import { configFileOf, flagValue, type Installation, installations } from './installation.ts';
import type { Session } from './session.ts';

export async function policyOf(session: Session): Promise<Policy & { readonly isKueues: boolean }> {
  const { config: path, fit } = session.flags;
  const given = path === undefined ? undefined : checkConfigFile(await readConfigFile(path)).config;
  const [installed] = (await installations(session)) ?? [];
  const config = given ?? (installed && (await installedConfig(session, installed))) ?? lenientConfig();
  const tuning = tuningOf(installed?.product === 'berth' ? installed.args : []);
  return { ...tuning, fit: fit ?? tuning.fit, config, isKueues: installed?.product === 'kueue' };
}

/** Settings that Berth would refuse to start with are for `berth check` to report. */
async function installedConfig(session: Session, installed: Installation): Promise<Configuration | undefined> {
  const file = await configFileOf(session, installed);
  const result = file && parseConfiguration(file.text, installed.namespace);
  if (result?.kind === 'invalid')
    session.notes.add(`Judged by the default settings, as ${file?.name} cannot be used: see berth check`);
  return result?.kind === 'valid' ? result.config : undefined;
}

/** Not knowing which kinds are queued, it takes them all to be. */
export function lenientConfig(): Configuration {
  const config = defaultConfiguration();
  return { ...config, integrations: { ...config.integrations, frameworks: [...FRAMEWORKS] } };
}

/** A controller with a flag that this version cannot read still has the default. */
function tuningOf(args: readonly string[]): Tuning {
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
