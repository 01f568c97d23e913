// The demo's arena on a real server.
import assert from 'node:assert/strict';
import { type TestContext, test } from 'node:test';
import { ArenaClient } from '../dist/index.js';
import { arenaEvents, BIG_ID } from './common.js';
import { network, serve, until } from './server.js';

/** The demo's commands, and what it answers a shot with. */
const STAND = Uint8Array.of(0, 0, 0, 0);
const WALK_ALONG_Z = Uint8Array.of(0, 127, 0, 0);
const SHOOT = Uint8Array.of(0, 0, 0, 0, 1);
const VOTE_TO_END = Uint8Array.of(0, 0, 0, 0, 4);
const SHOT = 1;

/** Runs a game's loop, which sends what is in `script`, and else stands. */
function play(t: TestContext, token: string) {
  const net = network();
  const arena = ArenaClient.join(token, { WebSocket: net.WebSocket });
  const script: Uint8Array[] = [];
  const numbers: (number | undefined)[] = [];
  const loop = setInterval(() => {
    for (let due = arena.advance(); due > 0; due--) numbers.push(arena.sendCommand(script.shift() ?? STAND));
  }, 8);
  t.after(() => {
    clearInterval(loop);
    arena.close();
  });
  arena.ready();
  return { arena, net, script, numbers, seen: arenaEvents(arena) };
}

test('a seat predicts its walk, outlives a cut stream and a new client, and ends the match', async (t) => {
  const { token, result } = await (await serve(t)).createRoom('arena', [BIG_ID]);
  const { arena, net, script, numbers, seen } = play(t, token(0));
  await until(() => seen.arrived.length && arena.entities().length > 1 && arena.nextUnsettled);
  assert.deepEqual([seen.joined[0]?.rules, seen.joined[0]?.seats[0]?.player], ['arena', BIG_ID]);
  const start = arena.own ?? assert.fail('no own entity');
  assert.deepEqual([start.kind, start.owner, start.side, start.fields[0]], [1, 0, 0, 1]);
  assert(arena.roomTimeMs >= (arena.entities()[0]?.timeMs ?? Infinity));

  const last = [1, 2, 3].map(() => arena.sendCommand(WALK_ALONG_Z)).at(-1) ?? assert.fail('not sent');
  const predicted = arena.predict((own, data) => {
    if (data[1]) own.position.z += 0.27;
  });
  await until(() => arena.nextUnsettled > last);
  const walked = Math.round(((arena.own?.position.z ?? 0) - start.position.z) * 100);
  // A host that stalls for a quarter of a second makes the room drop commands, and say so.
  assert(walked === 81 || seen.commandsDropped.length, `walked ${walked}`);
  assert.equal(predicted?.position.z.toFixed(2), (start.position.z + 0.81).toFixed(2));

  await net.cut('down');
  const sent = numbers.at(-1) ?? 0;
  await until(() => arena.nextUnsettled > sent + 5);
  script.push(...Array(10).fill(SHOOT));
  await until(() => seen.game.some(({ kind }) => kind === SHOT));

  const next = play(t, token(0));
  await until(() => next.seen.arrived.length && seen.ended.length && next.numbers.length);
  assert.deepEqual([seen.ended[0]?.reason, net.sockets.length, next.arena.own?.id], ['replaced', 2, start.id]);
  assert((next.numbers[0] ?? 0) > sent + 5);

  next.script.push(...Array(30).fill(VOTE_TO_END));
  assert.equal((await until(() => next.seen.ended[0])).reason, 'finished');
  assert.deepEqual([next.seen.finished[0]?.stored, (await result()).verdict?.agreement], [true, 'ruled']);
  assert.deepEqual([seen.error, next.seen.error], [[], []]);
});

test('a seat plays on while its server crashes and is taken over', async (t) => {
  const server = await serve(t);
  const { token, result } = await server.createRoom('arena', [1n]);
  const { arena, script, seen } = play(t, token(0));
  for (const how of ['crash', 'take-over'] as const) {
    const settled = arena.nextUnsettled;
    await until(() => arena.nextUnsettled > settled + 30);
    await server.replace(how);
  }
  await until(() => script.push(VOTE_TO_END) && seen.finished.length);
  assert.deepEqual([seen.joined.length, seen.finished.length, (await result()).verdict?.agreement], [1, 1, 'ruled']);
});
