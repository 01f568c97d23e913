// Requests about matches and teams, against a scripted server.
import assert from 'node:assert/strict';
import { type TestContext, test } from 'node:test';
import { EntryState, entryDecode, type LobbyAnswer, Reason } from '../dist/generated/tickshard/v1/stream.js';
import { type Goal, SceneClient, type SceneOptions } from '../dist/index.js';
import { NO_BYTES } from '../dist/wire/bytes.js';
import type { Incoming } from '../dist/wire/stream.js';
import { BIG_ID, bytes, sceneEvents } from './common.js';
import { fakeWorld, placed } from './fake.js';

function start(t: TestContext, options: Partial<SceneOptions> = {}) {
  const world = fakeWorld(t);
  const scene = SceneClient.connect('wss://a:1', { login: { ticket: 't' }, WebSocket: world.WebSocket, ...options });
  world.socket.fire('open');
  const sent = () => world.socket.all('lobby').map(({ number, body }) => `${number} ${body?.$case}`);
  return { world, scene, lobby: scene.lobby, seen: sceneEvents(scene), sent };
}

function answer(request: number, rest: Partial<LobbyAnswer> = {}): Incoming {
  return { $case: 'answer', value: { request, rooms: [], next: 0n, refused: undefined, ...rest } };
}

test('a request waits for the placement, and goes once on each stream until it is answered', async (t) => {
  const { world, lobby, sent } = start(t);
  const answers = [lobby.createTeam(), lobby.invite(BIG_ID)];
  assert.deepEqual(sent(), []);
  world.socket.give(placed(), placed({ visit: 2 }), answer(1));
  assert.deepEqual(sent(), ['1 createTeam', '2 invite']);

  world.socket.fire('close');
  answers.push(lobby.cancel());
  world.socket.fire('open').give(placed({ droppedFor: Reason.DISCONNECTED }));
  assert.deepEqual(sent(), ['2 invite', '3 cancel']);

  const refused = { reason: Reason.BUSY, detail: 'why' };
  world.socket.give(answer(1, { refused }), answer(2, { refused }));
  world.socket.give({ $case: 'redirect', value: { address: 'b:2', pass: bytes('pass') } });
  world.socket.fire('open').give(placed(), answer(3));
  assert.deepEqual(sent(), ['3 cancel']);
  assert.deepEqual(
    (await Promise.all(answers)).map(({ refused }) => refused),
    [undefined, { reason: 'busy', detail: 'why' }, undefined],
  );
});

test('a ninth request is refused, and the end of the login refuses the rest', async (t) => {
  const { world, scene, lobby, sent } = start(t);
  world.socket.give(placed());
  const answers = Array.from({ length: 9 }, () => lobby.accept());
  assert.equal(sent().length, 8);
  scene.logOut();
  world.socket.give(answer(1), { $case: 'closed', value: { reason: Reason.LOGGED_OUT, detail: '' } });
  assert.deepEqual(
    (await Promise.all([...answers, lobby.listRooms('a')])).map(({ refused }) => refused?.reason),
    [undefined, ...Array(7).fill('logged_out'), 'rate_limited', 'logged_out'],
  );
});

test('closing the client leaves no promise waiting', async (t) => {
  const { scene, lobby } = start(t);
  const asked = lobby.leaveTeam();
  scene.close();
  assert.equal((await asked).refused?.reason, 'disconnected');
});

test("a game's mistake throws, and takes no number", (t) => {
  const { world, lobby, sent } = start(t);
  world.socket.give(placed());
  for (const goal of [{}, { quue: 'a' }, { code: undefined }, { queue: 'a', team: true }]) {
    assert.throws(() => lobby.search(goal as Goal), /a goal has exactly one of queue, dropIn/);
  }
  assert.throws(() => lobby.joinTeam('x'.repeat(2048)), /a request's size in bytes/);
  assert.throws(() => lobby.invite(-1n));
  void lobby.search({ room: BIG_ID }, { values: { mode: 'é' }, team: true });
  assert.deepEqual(sent(), ['1 search']);
  const search = { goal: { $case: 'room', value: BIG_ID }, values: new Map([['mode', 'é']]), team: true };
  assert.deepEqual(world.socket.all('lobby')[0]?.body?.value, search);
});

test('a page of rooms has what their rules published, and JSON that is none ends the login', async (t) => {
  const { world, lobby, seen } = start(t);
  const [first, second] = [lobby.listRooms('a'), lobby.listRooms('a', { after: BIG_ID })];
  const room = { room: BIG_ID, values: new Map([['mode', 'x']]), players: 1, seats: 2, locked: false, published: '' };
  world.socket.give(placed(), answer(1, { rooms: [room, { ...room, published: '[1]' }], next: BIG_ID }));
  const rooms = [undefined, [1]].map((published) => ({ ...room, values: { mode: 'x' }, published }));
  assert.deepEqual(await first, { refused: undefined, rooms, next: BIG_ID });
  world.socket.give(answer(2, { rooms: [{ ...room, published: '{' }] }));
  assert.deepEqual([(await second).refused?.reason, seen.closed[0]?.reason], ['malformed', 'malformed']);
});

test('an entry is told when it differs from the last, if only in its match', (t) => {
  const { world, scene, seen } = start(t);
  const accepting = { ...entryDecode(NO_BYTES), id: BIG_ID, state: EntryState.ACCEPTING, proposal: 1n };
  const expired = { ...accepting, state: EntryState.EXPIRED, why: { reason: Reason.TIMED_OUT, detail: 'late' } };
  world.socket.give(placed());
  for (const value of [accepting, accepting, { ...accepting, proposal: 2n }, expired, expired]) {
    world.socket.give({ $case: 'entry', value });
  }
  assert.deepEqual(
    seen.entryChanged.map(({ entry }) => [entry.state, entry.acceptWithinMs]),
    [...Array(2).fill(['accepting', 0]), ['expired', undefined]],
  );
  assert.deepEqual([scene.entry?.why, scene.entry?.room], [{ reason: 'timed_out', detail: 'late' }, undefined]);
});

test('a login with no scene loads nothing, and has none after a redirect', (t) => {
  const { world } = start(t, { noScene: true, load: () => assert.fail() });
  world.socket.give(placed({ map: 0 }));
  assert.deepEqual([world.socket.all('login')[0]?.noScene, world.socket.all('ready')], [true, [{ visit: 1 }]]);
  world.socket.give({ $case: 'redirect', value: { address: 'b:2', pass: bytes('pass') } });
  assert.equal(world.socket.fire('open').all('login')[0]?.noScene, true);
});
