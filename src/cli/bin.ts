#!/usr/bin/env node
// Old versions of Node must be able to parse this file, so it has no static import and no top-level await.
const OLDEST_NODE = 24;
/** On a large machine V8 lets the young generation reach 192 MiB, and the old one four times what is live. */
const HEAP_FLAGS = ['--max-semi-space-size=8', '--heap-growing-percent=50'];

/** The heap is sized before any script runs. A flag that the user gave, or that an earlier start added, stands. */
function missingHeapFlags(): string[] {
  const given = [...process.execArgv, process.env.NODE_OPTIONS].join(' ').replace(/_/g, '-');
  return HEAP_FLAGS.filter((flag) => !given.includes(flag.slice(0, flag.indexOf('='))));
}

if (Number.parseInt(process.versions.node, 10) < OLDEST_NODE) {
  console.error(`berth needs Node ${OLDEST_NODE} or later, but this is Node ${process.versions.node}`);
  process.exitCode = 1;
} else {
  const flags = process.argv[2] === 'controller' ? missingHeapFlags() : [];
  // The process is replaced and keeps its id. Windows has no such call.
  if (flags.length > 0 && process.execve && process.platform !== 'win32') {
    const { execPath, execArgv, argv, env } = process;
    process.execve(execPath, [execPath, ...flags, ...execArgv, ...argv.slice(1)], env);
  }
  process.getBuiltinModule('node:module').enableCompileCache();
  import('./program.ts').then(({ main }) => main(process.argv));
}
