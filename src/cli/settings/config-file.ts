import { readFile } from 'node:fs/promises';
import {
  type Configuration,
  EMPTY_CONFIGURATION,
  parseConfiguration,
  type Written,
} from '../../api/configuration/index.ts';
import { textOf } from '../../api/documents.ts';
import type { FieldError } from '../../api/meta.ts';
import { messageOf } from '../../kube/errors.ts';
import { Failure } from '../failure.ts';
import { unsupportedSettings } from './unsupported.ts';

export interface ConfigFile {
  name: string;
  text: string;
}

export interface CheckedConfig {
  config: Configuration;
  written: Written;
  warnings: FieldError[];
}

export async function readConfigFile(name: string | undefined): Promise<ConfigFile> {
  if (name === undefined) return { name: '(defaults)', text: EMPTY_CONFIGURATION };
  try {
    return { name, text: textOf(await readFile(name)) };
  } catch (error) {
    throw new Failure(`cannot read --config ${name}: ${messageOf(error)}`);
  }
}

/** Throws one Failure that names every invalid field and every setting that Berth cannot do without acting on. */
export function checkConfigFile(file: ConfigFile, namespace?: string): CheckedConfig {
  const result = parseConfiguration(file.text, namespace);
  const findings = unsupportedSettings(result.written);
  const errors = [
    ...(result.kind === 'invalid' ? result.errors : []),
    ...findings.filter((it) => it.effect === 'fatal'),
  ];
  if (result.kind === 'invalid' || errors.length > 0) {
    const details = errors.map(({ path, message }) => `${path}: ${message}`);
    throw new Failure(`the configuration in ${file.name} cannot be used:`, details);
  }
  return { config: result.config, written: result.written, warnings: findings };
}
