/** The commands. Each imports its code when it runs, so that `--help` stays quick. */
import { Command } from 'commander';
import { Failure } from './failure.ts';
import { CONTROLLER_OPTIONS, controllerFlags } from './flags.ts';
import { VERSION } from './version.ts';

export async function main(argv: string[]): Promise<void> {
  const program = new Command('berth')
    .description('A job queue for Kubernetes that starts a job only when it has both quota and nodes')
    .version(VERSION);

  const controller = program.command('controller').description('run the controller and its webhooks');
  for (const option of CONTROLLER_OPTIONS) controller.addOption(option);
  controller.action(async (values) => {
    const signal = stopSignal();
    const { controllerCommand } = await import('./controller-command.ts');
    await controllerCommand(controllerFlags(values), signal);
  });

  try {
    await program.parseAsync(argv);
    process.exit();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    process.stderr.write(error.render(), () => process.exit(1));
  }
}

/** Aborted by SIGTERM or SIGINT. The same signal again ends the process at once. */
function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of ['SIGTERM', 'SIGINT']) process.once(name, () => stop.abort());
  return stop.signal;
}
