/** The flags of the commands that ask a cluster something, as kubectl has them. */
import { InvalidArgumentError, Option } from 'commander';
import type { FitMode } from '../../admission/index.ts';
import { isDnsLabel } from '../../api/validation/names.ts';
import { TUNING } from './flags.ts';

export interface ClientFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  allNamespaces?: boolean;
  output?: 'json' | 'yaml';
  config?: string;
  fit?: FitMode;
}

export const NAMESPACE = new Option('-n, --namespace <name>', "by default the context's").argParser((name) => {
  if (!isDnsLabel(name)) throw new InvalidArgumentError("Give a namespace's name.");
  return name;
});
export const ALL_NAMESPACES = new Option('-A, --all-namespaces', 'look in every namespace');
export const OUTPUT = new Option('-o, --output <format>', 'print data in place of text').choices(['json', 'yaml']);
export const CONFIG = new Option('--config <file>', "the Configuration file, by default the installed controller's");
export const FIT = new Option(
  '--fit <mode>',
  "judge as a controller in this mode would, by default the installed one's",
).choices(TUNING.fit.argChoices ?? []);
