/** The commands. Each imports its code when it runs, so that `--help` stays quick. */
import { basename } from 'node:path';
import { Command, Option, type OptionValues } from 'commander';
import { printableLines } from '../api/printable.ts';
import type { Session } from './cluster/session.ts';
import { EXIT, type ExitCode, Failure } from './failure.ts';
import { ALL_NAMESPACES, CONFIG, FIT, NAMESPACE, OUTPUT } from './settings/client-flags.ts';
import { CONNECTION_OPTIONS, CONTROLLER_OPTIONS, controllerFlags, milliseconds } from './settings/flags.ts';
import { SIMULATE_OPTIONS } from './settings/simulate-flags.ts';
import { write } from './terminal.ts';
import { VERSION } from './version.ts';

type Run = (session: Session, args: string[], values: OptionValues) => Promise<ExitCode>;

const EXIT_CODES = `
Exit codes:
  ${EXIT.ok}  done
  ${EXIT.error}  the command could not do its work
  ${EXIT.timeout}  the time-out of wait has passed
  ${EXIT.no}  the job cannot start or has failed, or something stops a swap`;

export async function main(argv: string[]): Promise<void> {
  // kubectl takes `-n=NAME` too.
  const words = argv.map((word) => word.replace(/^(-[fno])=(?=.)/, '$1'));
  try {
    await program(basename(argv[1] ?? '').startsWith('kubectl-') ? 'kubectl berth' : 'berth').parseAsync(words);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    await write(error.render(), process.stderr);
    process.exitCode = EXIT.error;
  }
  process.exit();
}

function program(name: string): Command {
  const root = new Command(name)
    .description('A job queue for Kubernetes that starts a job only when it has both quota and nodes')
    .version(VERSION)
    .addHelpText('after', EXIT_CODES)
    .configureOutput({ outputError: (text, print) => print(printableLines(text)) })
    .enablePositionalOptions()
    .hook('preSubcommand', handDown);
  for (const option of [...CONNECTION_OPTIONS, NAMESPACE, ALL_NAMESPACES, OUTPUT]) root.addOption(option);

  const define = (usage: string, summary: string, options: readonly Option[]): Command =>
    options.reduce((command, option) => command.addOption(option), root.command(usage).description(summary));
  const ask = (usage: string, summary: string, options: Option[], load: () => Promise<{ run: Run }>): Command =>
    define(usage, summary, [...options, OUTPUT, ...CONNECTION_OPTIONS]).action(async function (this: Command) {
      const [{ withSession }, { run }] = await Promise.all([import('./cluster/session.ts'), load()]);
      process.exitCode = await withSession(this.opts(), (session) => run(session, this.args, this.opts()));
    });

  const files = new Option(
    '-f, --filename <file>',
    'a file or directory of jobs or queues to try; - is standard input',
  ).argParser((file, earlier: string[] = []) => [...earlier, file]);
  ask(
    'explain [TYPE/NAME...]',
    'say why a job waits and what would help; with no name, every job that waits',
    [files, NAMESPACE, ALL_NAMESPACES, CONFIG, FIT],
    () => import('./commands/explain.ts'),
  );
  ask(
    'wait <TYPE/NAME...>',
    'wait for a job, and fail as soon as that is pointless',
    [
      new Option('--for <state>', 'what to wait for').choices(['admitted', 'finished']).makeOptionMandatory(),
      new Option('--timeout <duration>', 'give up after this long, such as 90s or 2h; 0 looks once').argParser(
        (text) => (/^0s?$/.test(text) ? 0 : milliseconds(text)),
      ),
      NAMESPACE,
    ],
    () => import('./commands/wait.ts'),
  );
  ask(
    'queues [NAME...]',
    'show the cohort tree with usage, borrowing and who waits',
    [new Option(NAMESPACE.flags, 'only its queues and jobs').argParser(NAMESPACE.parseArg ?? String), ALL_NAMESPACES],
    () => import('./commands/queues.ts'),
  );
  ask(
    'nodes [FLAVOR...]',
    'show the free room of each flavor and the largest pod that fits; with a name, its nodes too',
    [NAMESPACE, ALL_NAMESPACES, CONFIG],
    () => import('./commands/nodes.ts'),
  );
  // It opens a session only if it is given no files.
  define('simulate', 'run a trace of jobs in virtual time, on files or on the live cluster', SIMULATE_OPTIONS).action(
    async (values) => {
      process.exitCode = await (await import('./commands/simulate.ts')).run(values);
    },
  );
  ask(
    'snapshot',
    'print the cluster as manifests for simulate, without environments, commands or secrets',
    [CONFIG],
    () => import('./commands/snapshot.ts'),
  );
  ask(
    'check',
    'list what would stop a swap from Kueue, with remedies',
    [CONFIG, NAMESPACE],
    () => import('./commands/check.ts'),
  );
  ask(
    'release',
    "remove Berth's webhooks and lift its gates, once its controller is stopped",
    [
      new Option('--all', "also lift Kueue's gates and finalizers, for a cluster that will run neither"),
      new Option('--dry-run', 'only say what would change'),
      new Option('--force', 'go on even if a controller still runs'),
    ],
    () => import('./commands/release.ts'),
  );
  define('controller', 'run the controller and its webhooks', CONTROLLER_OPTIONS).action(async (values) => {
    const signal = stopSignal();
    const { controllerCommand } = await import('./controller/command.ts');
    await controllerCommand(controllerFlags(values), signal);
  });
  return root;
}

/** As in kubectl, a flag may stand before the command. */
function handDown(root: Command, command: Command): void {
  for (const [name, value] of Object.entries(root.opts())) {
    const has = (option: Option): boolean => option.attributeName() === name;
    if (!command.options.some(has)) command.error(`error: unknown option '${root.options.find(has)?.long}'`);
    command.setOptionValue(name, value);
  }
}

/** Aborted by SIGTERM or SIGINT. The same signal again ends the process at once. */
function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of ['SIGTERM', 'SIGINT']) process.once(name, () => stop.abort());
  return stop.signal;
}
