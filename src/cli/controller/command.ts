import { pino, stdTimeFunctions } from 'pino';
import { printableLines } from '../../api/printable.ts';
import { checkConfigFile, readConfigFile } from '../settings/config-file.ts';
import type { ControllerFlags } from '../settings/flags.ts';

/** `berth controller`. The file is checked first, so that a mistake in it is reported before the rest is imported. */
export async function controllerCommand(flags: ControllerFlags, signal: AbortSignal): Promise<void> {
  const file = await readConfigFile(flags.config);
  // Berth's own namespace is not known yet; kube-system stands in for it, as it is off limits anyway.
  const { config: provisional, warnings } = checkConfigFile(file, 'kube-system');

  const log = pino({
    level: flags.logLevel,
    base: null,
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
    hooks: { streamWrite: (line) => printableLines(line) },
  });
  for (const { path, message } of warnings) log.warn({ setting: path }, `${path}: ${message}`);

  const { runReplica } = await import('./replica.ts');
  await runReplica({
    flags,
    configure: (namespace) => checkConfigFile(file, namespace),
    provisional,
    log,
    signal,
  });
  log.info('stopped');
}
