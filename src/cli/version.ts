import { createRequire } from 'node:module';

const manifest: { version: string; gitHead?: string; buildDate?: string } = createRequire(import.meta.url)(
  '../../package.json',
);

export const VERSION: string = manifest.version;
/** The Dockerfile writes these two into package.json. Elsewhere they are empty. */
export const GIT_COMMIT: string = manifest.gitHead ?? '';
export const BUILD_DATE: string = manifest.buildDate ?? '';
