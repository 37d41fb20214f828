/**
 * npm's `prepare`, before the build. It mends what `npm install --global git+URL` does, and otherwise does nothing.
 *
 * To get a git package its compiler, npm runs `npm install` in the clone, and that inherits `--global`. So it installs
 * no dependency, and puts a link to the clone, which is about to be deleted, where the package is to be unpacked.
 * The dependencies that are being unpacked there meanwhile would be lost too. `bundleDependencies` in package.json
 * prevents that: npm unpacks a package that bundles anything before any of its dependencies.
 */
import { execSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

// npm sets this for the install in a git clone, which tells it from `npm link` in a checkout.
if (process.env._PACOTE_NO_PREPARE_) {
  const destination = join(execSync('npm root --global', { encoding: 'utf8' }).trim(), 'berth');
  if (existsSync(destination) && realpathSync(destination) === realpathSync('.')) {
    unlinkSync(destination);
    mkdirSync(destination);
    execSync('npm ci --global=false --location=project --include=dev --ignore-scripts --no-audit', {
      stdio: 'inherit',
    });
  }
}
