// A real server on loopback, and a network whose connections a test can cut.
import assert from 'node:assert/strict';
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestContext } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ClientOptions, WebSocket } from 'ws';

const PATIENCE_MS = 20_000;

/** The variable with a program's name in capitals can name another build of it. */
function binaryOf(name: string): string {
  const binary = process.env[name.toUpperCase()] ?? `${process.env.CARGO_TARGET_DIR ?? '../../target'}/debug/${name}`;
  assert(existsSync(binary), `there is no server at ${binary}; run cargo build, or set ${name.toUpperCase()}`);
  return binary;
}

/** Waits until `found` gives something, and returns that. */
export async function until<Value>(found: () => Value | Promise<Value>): Promise<NonNullable<Value>> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(5)) {
    const value = await found();
    if (value) return value;
  }
  assert.fail(`waited in vain for ${found}`);
}

interface Room {
  id: string;
  seats: { token: string }[];
  result: { desyncs: unknown[]; verdict: { agreement: string } | null } | null;
}

/** `prepare` may put files beside the config. The server is stopped when the test ends. */
export async function serve(t: TestContext, config = '', prepare?: (folder: string) => void, program = 'tickshard') {
  const binary = binaryOf(program);
  const folder = mkdtempSync(join(tmpdir(), 'tickshard-ts-'));
  const [configFile, readyFile] = [join(folder, 'config.toml'), join(folder, 'ready')];
  writeFileSync(configFile, config);
  prepare?.(folder);
  const files = ['--data', join(folder, 'data'), '--ready-file', readyFile, '--config', configFile];
  const children: { child: ChildProcess; exited: Promise<unknown> }[] = [];
  async function kill(): Promise<void> {
    for (const { child } of children) child.kill('SIGKILL');
    await Promise.all(children.map(({ exited }) => exited));
  }
  t.after(async () => {
    await kill();
    rmSync(folder, { recursive: true });
  });
  async function start(listen: string, admin: string, ...more: string[]): Promise<Record<'listen' | 'admin', string>> {
    rmSync(readyFile, { force: true });
    const flags = ['--listen', listen, '--admin', admin, '--shards', '2', '--log-level', 'error', ...more];
    const child = spawn(binary, ['serve', ...flags, ...files], { stdio: ['ignore', 'ignore', 'inherit'] });
    children.push({ child, exited: once(child, 'exit') });
    const ready = await until(() => {
      assert.equal(child.exitCode, null, 'the server did not start');
      return existsSync(readyFile) ? readFileSync(readyFile, 'utf8') : '';
    });
    return JSON.parse(ready);
  }
  const { listen, admin } = await start('127.0.0.1:0', '127.0.0.1:0');

  /** Puts another process in the server's place. */
  async function replace(how: 'crash' | 'take-over'): Promise<void> {
    if (how === 'crash') await kill();
    await start(listen, admin, '--take-over');
  }

  async function call(method: string, path: string, body?: unknown): Promise<Response> {
    const response = await fetch(`http://${admin}/v1/${path}`, { method, body: body ? JSON.stringify(body) : null });
    if (!response.ok) assert.fail(`${method} ${path}: ${await response.text()}`);
    return response;
  }

  /** Each player has a side of its own, unless `rest` says otherwise. */
  async function createRoom(type: string, players: bigint[], rest = {}) {
    const seats = players.map((player, side) => ({ player: `${player}`, side }));
    const room: Room = await (await call('POST', 'rooms', { type, seats, ...rest })).json();
    const result = () => until(async () => ((await (await call('GET', `rooms/${room.id}`)).json()) as Room).result);
    /** Asks for a token that was not there from the start. */
    const add = async (what: 'seats' | 'spectators', body: object): Promise<string> =>
      (await (await call('POST', `rooms/${room.id}/${what}`, body)).json()).token;
    return { id: room.id, add, token: (seat: number) => room.seats[seat]?.token ?? '', result };
  }

  return { listen, folder, call, createRoom, replace };
}

/** One client's connections. */
export function network(options: ClientOptions = {}) {
  const sockets: Lossy[] = [];
  class Lossy extends WebSocket {
    losing: 'up' | 'down' | undefined;

    constructor(url: string) {
      super(url, options);
      sockets.push(this);
    }

    override send(data: Uint8Array): void {
      if (this.losing !== 'up') super.send(data);
    }

    override emit(type: string, ...rest: unknown[]): boolean {
      return (type !== 'message' || this.losing !== 'down') && super.emit(type, ...rest);
    }
  }
  return {
    WebSocket: Lossy,
    sockets,
    /** Loses all that goes one way `during` something, and then breaks the connection. */
    async cut(way: 'up' | 'down', during: () => Promise<unknown> = () => sleep(200)): Promise<void> {
      const socket = sockets.at(-1) ?? assert.fail('nothing has connected');
      socket.losing = way;
      await during();
      socket.terminate();
    },
  };
}
