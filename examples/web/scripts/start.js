// `npm start`: builds all that the demo needs, runs the server, and serves the page and its backend until Ctrl-C.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { extname, join } from 'node:path';
import { parseArgs } from 'node:util';
import { Backend } from './backend.js';
import { DEMO, prepare } from './prepare.js';
import { startServer } from './server.js';

const PORTS = { port: 7480, 'game-port': 7400, 'admin-port': 7401 };
const USAGE = `Usage: npm start -- [--port 7480] [--game-port 7400] [--admin-port 7401]
These are the ports of the page, of the players and of the console. 0 picks a free one.`;
const TYPES = { '.js': 'text/javascript', '.css': 'text/css', '': 'text/html' };

function fail(message) {
  console.error(`\n${message}`);
  process.exit(1);
}

function readPorts() {
  const options = Object.entries(PORTS).map(([name, port]) => [name, { type: 'string', default: `${port}` }]);
  try {
    const { values } = parseArgs({ options: Object.fromEntries(options) });
    for (const [name, port] of Object.entries(values)) {
      if (!/^\d+$/.test(port) || Number(port) > 65_535) throw new Error(`--${name} takes a number from 0 to 65535.`);
    }
    return values;
  } catch ({ message }) {
    fail(`${message}\n${USAGE}`);
  }
}

async function listen(server, ports, name) {
  try {
    await once(server.listen(Number(ports[name]), '127.0.0.1'), 'listening');
    return server;
  } catch ({ code }) {
    const trouble = code === 'EADDRINUSE' ? 'is taken' : `cannot be used (${code})`;
    fail(`Port ${ports[name]} ${trouble}. Add \`-- --${name} 0\` to the command for a free one.`);
  }
}

/** The page's files, by their paths. */
async function buildPage() {
  const { build } = await import('esbuild');
  const { outputFiles } = await build({
    absWorkingDir: DEMO,
    entryPoints: ['src/main.ts', 'src/style.css'],
    loader: { '.csv': 'text', '.tmj': 'json' },
    bundle: true,
    format: 'esm',
    sourcemap: 'inline',
    outdir: '/',
    write: false,
  });
  const page = readFileSync(join(DEMO, 'src/index.html'));
  return new Map([['/', page], ...outputFiles.map(({ path, text }) => [path, text])]);
}

/** The status, type and body for a request of the page's. */
async function answer({ method, url }, files, backend) {
  const [path] = url.split('?');
  if (files.has(path)) return [200, TYPES[extname(path)], files.get(path)];
  const [, player, room] = /^\/players\/(\d{1,19})\/(?:login|rooms\/(\d{1,19}))$/.exec(path) ?? [];
  if (method !== 'POST' || !player) return [404, 'text/plain', 'There is no such page.'];
  try {
    return [200, 'application/json', JSON.stringify(room ? await backend.settle(player, room) : backend.logIn(player))];
  } catch ({ message }) {
    return [502, 'text/plain', message];
  }
}

async function start() {
  const ports = readPorts();
  // The ports come first, so that nobody waits for a build only to hear that one is taken.
  const web = await listen(createServer(), ports, 'port');
  for (const name of ['game-port', 'admin-port'])
    await once((await listen(createServer(), ports, name)).close(), 'close');

  prepare();
  const files = await buildPage();
  const server = await startServer(ports['game-port'], ports['admin-port'], fail);
  const backend = new Backend(server);
  web.on('request', async (request, response) => {
    const [status, type, body] = await answer(request, files, backend);
    response.writeHead(status, { 'content-type': `${type}; charset=utf-8`, 'cache-control': 'no-store' }).end(body);
  });
  console.log(`
  Play at        http://127.0.0.1:${web.address().port}/   (each tab is a player)
  The console is http://${server.admin}/
  Ctrl-C stops everything.
`);
}

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(0));
await start().catch(({ message }) => fail(message));
