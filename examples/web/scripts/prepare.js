// Installs the packages and builds the SDK, each only if it is missing or older than its sources.
import { spawnSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const DEMO = fileURLToPath(new URL('..', import.meta.url));
export const ROOT = join(DEMO, '../..');
const SDK = join(ROOT, 'sdk/typescript');

export function prepare() {
  for (const folder of [SDK, DEMO]) {
    if (changedMs(join(folder, 'node_modules/.package-lock.json')) < changedMs(join(folder, 'package-lock.json'))) {
      npm(folder, 'ci', '--include=dev', '--no-audit', '--no-fund');
    }
  }
  if (changedMs(join(SDK, 'dist/index.js')) < Math.max(changedMs(join(SDK, 'src')), changedMs(join(ROOT, 'proto')))) {
    npm(SDK, 'run', 'build');
  }
}

/** Of a folder, its newest file's; and 0 for what is missing. */
function changedMs(path) {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found?.isDirectory()) return found?.mtimeMs ?? 0;
  return Math.max(0, ...readdirSync(path).map((name) => changedMs(join(path, name))));
}

function npm(folder, ...words) {
  const what = `\`npm ${words.join(' ')}\` in ${folder}`;
  console.log(`Running ${what}`);
  const { status } = spawnSync('npm', ['--prefix', folder, ...words], { cwd: folder, stdio: 'inherit' });
  if (status !== 0) throw new Error(`${what} failed.`);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) prepare();
