// Runs the game server, with a data folder that is thrown away. Both end with this process.
import { spawn } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DEMO, ROOT } from './prepare.js';

/** Gives the server's `listen` and `admin` addresses once it takes players. `fail` is told if it stops. */
export async function startServer(gamePort, adminPort, fail) {
  const folder = mkdtempSync(join(tmpdir(), 'tickshard-demo-'));
  const readyFile = join(folder, 'ready');
  const flags = [
    `--config=${join(DEMO, 'tickshard.toml')}`,
    `--listen=127.0.0.1:${gamePort}`,
    `--admin=127.0.0.1:${adminPort}`,
    `--data=${join(folder, 'data')}`,
    `--ready-file=${readyFile}`,
    '--shards=1',
    '--log-level=warn',
  ];
  // Another world's config, or a ticket secret, would shut the page out.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('TICKSHARD_')));
  const { program, words, advice } = command();
  const server = spawn(program, [...words, 'serve', ...flags], { cwd: ROOT, env, stdio: ['ignore', 1, 2] });
  server.on('error', ({ code }) => fail(`Cannot run ${program} (${code}). ${advice}`));
  server.on('exit', (code, signal) => fail(`The server stopped (${signal ?? `exit code ${code}`}).`));
  process.on('exit', () => {
    // A gentler signal would start a drain, which waits for matches to end.
    server.kill('SIGKILL');
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  });

  for (;;) {
    try {
      return JSON.parse(readFileSync(readyFile, 'utf8'));
    } catch {
      await sleep(50);
    }
  }
}

function command() {
  const given = process.env.TICKSHARD;
  if (given) {
    // npm runs scripts in the package's folder, and a path is meant from where the user is.
    const program = given.includes('/') ? resolve(process.env.INIT_CWD ?? '.', given) : given;
    return { program, words: [], advice: 'Set TICKSHARD to a server binary, or unset it to build one.' };
  }
  console.log('Building the server. The first time takes a few minutes.');
  const advice = 'Install Rust (https://rustup.rs), or set TICKSHARD to a server binary.';
  return { program: 'cargo', words: ['run', '--release', '--'], advice };
}
