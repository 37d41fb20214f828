#!/usr/bin/env node
// Old versions of Node must be able to parse this file, so it has no static import and no top-level await.
const OLDEST_NODE = 24;

if (Number.parseInt(process.versions.node, 10) < OLDEST_NODE) {
  console.error(`berth needs Node ${OLDEST_NODE} or later, but this is Node ${process.versions.node}`);
  process.exitCode = 1;
} else {
  import('./program.ts').then(({ main }) => main(process.argv));
}
