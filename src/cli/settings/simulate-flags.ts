/** The flags of `berth simulate`. */
import { Option } from 'commander';
import { COLUMN } from '../simulate/column-flag.ts';
import { type ClientFlags, CONFIG, FIT } from './client-flags.ts';
import { CONNECTION_OPTIONS, TUNING } from './flags.ts';

export interface SimulateFlags extends Omit<ClientFlags, 'output'> {
  filename?: string[];
  trace?: string;
  column?: Record<string, string>;
  with?: string[];
  estimates?: boolean;
  measure?: string;
  output?: 'text' | 'json' | 'yaml' | 'html';
}

/** The controller's flags that bear on a simulation. They have no default here, as the cluster's own setting is that. */
export const SIMULATED_TUNING = {
  holdAfterMs: withoutDefault(TUNING.holdAfterMs),
  holdExpiryMs: withoutDefault(TUNING.holdExpiryMs),
  assumesExtendedTolerations: withoutDefault(TUNING.assumesExtendedTolerations),
};

export const SIMULATE_OPTIONS: readonly Option[] = [
  new Option('-f, --filename <file...>', 'manifests of nodes, queues and jobs, in place of the live cluster'),
  new Option('--trace <file>', 'a CSV file of jobs to submit, with the columns queue, submit and duration'),
  COLUMN,
  new Option('--with <file...>', 'changed queues or nodes, to compare before and after'),
  new Option('--estimates', 'give each job the estimate that it would have had on submission'),
  new Option('--measure <resource>', 'what to size jobs and count use in; by default GPUs, or else cpu'),
  CONFIG,
  FIT,
  ...Object.values(SIMULATED_TUNING),
  new Option('-o, --output <format>', 'html is one page with plots').choices(['text', 'json', 'yaml', 'html']),
  ...CONNECTION_OPTIONS,
];

function withoutDefault({ flags, description, parseArg }: Option): Option {
  return new Option(flags, description).argParser(parseArg ?? String);
}
