#!/usr/bin/env node
// Old versions of Node must be able to parse this file, so it has no static import and no top-level await.
const OLDEST_NODE = 24;

async function run(): Promise<void> {
  if (process.argv[2] === 'controller') (await import('./controller/heap.ts')).sizeHeap();
  process.getBuiltinModule('node:module').enableCompileCache();
  await (await import('./program.ts')).main(process.argv);
}

if (Number.parseInt(process.versions.node, 10) < OLDEST_NODE) {
  console.error(`berth needs Node ${OLDEST_NODE} or later, but this is Node ${process.versions.node}`);
  process.exitCode = 1;
} else void run();
