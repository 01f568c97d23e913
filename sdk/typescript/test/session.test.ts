// A scene's client against a scripted server: time, hidden tabs, loading, and a game's own mistakes.
import assert from 'node:assert/strict';
import { type TestContext, test } from 'node:test';
import { setImmediate as settle } from 'node:timers/promises';
import { WebSocket } from 'ws';
import { Reason } from '../dist/generated/tickshard/v1/stream.js';
import { SceneClient, type SceneOptions } from '../dist/index.js';
import type { Incoming } from '../dist/wire/stream.js';
import { BIG_ID, bytes, sceneEvents } from './common.js';
import { appear, fakeWorld, move, placed } from './fake.js';

const ping: Incoming = { $case: 'ping', value: { serverTimeUs: 5_000_000n, roundTripUs: 20_000 } };
const at = (x: number, stopped = false) => ({ position: { x, y: 0, z: 0 }, facing: 0, stopped });

function start(t: TestContext, options: Partial<SceneOptions> = {}) {
  const world = fakeWorld(t);
  const scene = SceneClient.connect('wss://a:1', { login: { ticket: 't' }, WebSocket: world.WebSocket, ...options });
  const seen = sceneEvents(scene);
  world.socket.fire('open').give(placed(), ping);
  return { world, scene, seen };
}

test('a tab that is hidden for five minutes answers pings, and has the right view on return', (t) => {
  const { world, scene, seen } = start(t);
  world.socket.give(appear(1, BIG_ID));
  for (let count = 0; count < 30; count++) {
    world.sleep(10_000);
    world.socket.give(ping, { $case: 'moves', value: move(1, 10) });
  }
  world.run(1000);
  assert.equal(world.socket.all('pong').length, 31);
  assert.deepEqual([seen.dropped, seen.closed, [...scene.view][0]?.motion.position.x], [[], [], 3]);
  assert.deepEqual([scene.roundTripMs, scene.serverTimeMs], [20, 36_010]);
});

test('waking up is not silence, but 30 s awake is', (t) => {
  const { world, seen } = start(t);
  world.sleep(300_000);
  world.run(28_000);
  assert.equal(seen.dropped.length, 0);
  world.run(2000);
  assert.deepEqual([seen.dropped[0]?.reason, world.sockets.length], ['timed_out', 2]);
});

test('a resume needs no timer at first, then backs off, and gives up after 45 s', (t) => {
  const { world, scene, seen } = start(t);
  world.socket.give({ $case: 'message', value: { kind: 1, data: bytes(''), number: BIG_ID } }).fire('close');
  assert.deepEqual(world.socket.fire('open').all('login')[0]?.credential, {
    $case: 'resume',
    value: { token: 'again', lastMessage: BIG_ID, visit: 1, attempt: 1 },
  });
  assert.equal(scene.send(1, bytes('lost')), false);
  let ms = 0;
  for (; !seen.closed.length && ms < 60_000; ms += 25) {
    world.socket.fire('close');
    world.run(25);
  }
  assert(ms >= 45_000 && ms < 48_000, `${ms} ms`);
  assert(world.sockets.length > 20 && world.sockets.length < 50, `${world.sockets.length} attempts`);
  assert.deepEqual([seen.dropped.length, seen.closed[0]?.reason, world.timers.size], [1, 'disconnected', 0]);
});

test('a team is told when it differs from the last, and not at each placement', (t) => {
  const { world, scene, seen } = start(t);
  const first = { id: 0n, leader: BIG_ID, members: [BIG_ID, 2n], code: 'first' };
  world.socket.give({ $case: 'team', value: first }, placed({ team: first }), placed({ team: first, jump: true }));
  assert.deepEqual([seen.teamChanged, scene.team], [[{ team: first }], first]);

  const led = { ...first, leader: 2n };
  const swapped = { ...led, members: [3n, 2n] };
  const renumbered = { ...swapped, id: BIG_ID };
  const recoded = { ...renumbered, code: 'second' };
  const none: Incoming = { $case: 'team', value: { id: 0n, leader: 0n, members: [], code: '' } };
  for (const value of [led, swapped, renumbered, recoded, recoded]) world.socket.give({ $case: 'team', value });
  world.socket.give(none, none, placed());
  const told = seen.teamChanged.map(({ team }) => team);
  assert.deepEqual([told, scene.team], [[first, led, swapped, renumbered, recoded, undefined], undefined]);
});

test('a change of team during a drop is told after the placement that resumes', (t) => {
  const { world, scene } = start(t);
  const told: unknown[] = [];
  scene.on('placed', () => told.push('placed'));
  scene.on('teamChanged', () => told.push(scene.team));
  const team = { id: 1n, leader: BIG_ID, members: [BIG_ID], code: '' };
  for (const fields of [{ team }, {}]) {
    world.socket.fire('close');
    world.run(1000);
    world.socket.fire('open').give(placed({ droppedFor: Reason.DISCONNECTED, ...fields }));
  }
  assert.deepEqual(told, ['placed', { ...team, code: undefined }, 'placed', undefined]);
});

test('a login that is gone is not tried again', (t) => {
  const { world, seen } = start(t);
  world.socket.fire('close');
  world.socket.fire('open').give({ $case: 'refused', value: { reason: Reason.GONE, detail: '' } });
  assert.deepEqual([seen.closed[0]?.reason, world.socket.closed], ['gone', true]);
});

test('a socket that takes nothing more is dropped', async (t) => {
  const { world, scene, seen } = start(t);
  world.socket.bufferedAmount = 1e6;
  scene.send(1, bytes('a'));
  await settle();
  assert.deepEqual([world.sockets[0]?.all('post'), seen.dropped.length], [[], 1]);
});

test('redirects keep wss and the newest profile, and do not go round for ever', (t) => {
  const { world, scene, seen } = start(t);
  scene.setProfile({ name: 'new' });
  for (let hop = 0; hop < 20; hop++) {
    world.socket.give({ $case: 'redirect', value: { address: 'b:2', pass: bytes('pass') } });
    if (!world.socket.closed) world.socket.fire('open');
  }
  const [login] = world.socket.all('login');
  assert.deepEqual([world.socket.url, login?.credential?.$case, login?.profile?.name], ['wss://b:2/', 'pass', 'new']);
  assert.deepEqual([seen.redirected.length, seen.closed.length], [8, 1]);
});

test('a listener that throws is reported, and costs nobody an event', (t) => {
  const { world, scene, seen } = start(t);
  const mistake = new Error('mistake');
  const off = scene.on('appeared', () => {
    throw mistake;
  });
  const later = sceneEvents(scene);
  world.socket.give(appear(1, 1n), appear(2, 2n));
  off();
  world.socket.give(appear(3, 3n));
  assert.deepEqual(
    seen.error.map((error) => error.cause),
    [mistake, mistake],
  );
  assert.deepEqual([later.appeared.length, scene.view.size, seen.closed], [3, 3, []]);
});

test('a listener may close the client in the middle of a batch', (t) => {
  const { world, scene, seen } = start(t);
  scene.on('appeared', () => scene.close());
  world.socket.give(appear(1, 1n), appear(2, 2n)).fire('close');
  assert.deepEqual([seen.appeared.length, seen.closed, world.sockets.length, world.timers.size], [1, [], 1, 0]);
});

test('ready follows the load of the latest map, and no report goes before it', async (t) => {
  const loads: { map: number; done: (value?: unknown) => void }[] = [];
  const { world, scene } = start(t, { load: (map) => new Promise((done) => loads.push({ map, done })) });
  world.socket.give(placed({ map: 2, visit: 2 }));
  loads[0]?.done();
  await settle();
  assert.deepEqual([scene.report(at(1)), world.socket.all('ready')], [false, []]);
  loads[1]?.done();
  await settle();
  world.socket.give(placed({ map: 2, visit: 3 }));
  assert.deepEqual(world.socket.all('ready'), [{ visit: 2 }, { visit: 3 }]);
  assert.deepEqual(
    loads.map(({ map }) => map),
    [1, 2],
  );
});

test('a load that fails logs the player out', async (t) => {
  const { world, seen } = start(t, { load: () => Promise.reject(new Error('no such file')) });
  await settle();
  assert.deepEqual([seen.error.length, world.socket.all('ready'), world.socket.all('logout')], [1, [], [{}]]);
});

test('quick reports give way to the newest, but a stop and the order of messages are kept', (t) => {
  const { world, scene } = start(t);
  for (const motion of [at(1), at(2), at(3, true), at(4), at(5)]) scene.report(motion);
  scene.transfer({ portal: 1 });
  scene.report(at(6));
  world.run(25);
  const sent = world.socket.sent.slice(3).map(({ $case, value }) => ($case === 'report' ? value.position?.x : $case));
  assert.deepEqual(sent, [1, 3, 5, 'transfer', 6]);
});

test("a game's mistakes throw where they are made, and harm nothing", (t) => {
  const { world, scene, seen } = start(t);
  assert.throws(() => scene.send(1, new Uint8Array(4097)), /4097, and the limit is 4096/);
  assert.throws(() => scene.send(-1, bytes('')), /uint32/);
  assert.throws(() => scene.setProfile({ name: 'a'.repeat(1024) }), RangeError);
  assert.throws(() => scene.report({ ...at(0), path: Array(33).fill(at(0).position) }), RangeError);
  const login = { development: { zone: 1, player: -1n } };
  assert.throws(() => SceneClient.connect('ws://a', { login, WebSocket: world.WebSocket }), /player/);
  assert.deepEqual([scene.send(1, bytes('')), seen.closed, world.timers.size], [true, [], 1]);
});

test('a bad URL throws from connect, but one in a redirect only closes', async (t) => {
  const { world, seen } = start(t, { urlOf: (address) => address });
  const options = { login: { ticket: 't' }, WebSocket: world.WebSocket };
  for (const url of ['127.0.0.1:7400', 'localhost:7400', '']) {
    assert.throws(() => SceneClient.connect(url, options), { name: 'TypeError', message: /must begin with ws:/ });
  }
  assert.throws(() => SceneClient.connect('ws://', { ...options, WebSocket }), /cannot open ws:.*Invalid URL/);
  world.socket.give({ $case: 'redirect', value: { address: 'b:2', pass: bytes('pass') } });
  await settle();
  assert.deepEqual([seen.closed.length, world.sockets.length, world.timers.size], [1, 1, 0]);
});

test('reports name the corrections that the game has had since it was placed', (t) => {
  const { world, scene } = start(t);
  const correction: Incoming = {
    $case: 'correction',
    value: { reason: Reason.TOO_FAST, position: undefined, facing: 0 },
  };
  for (const news of [ping, correction, correction, placed({ visit: 2, jump: true })]) {
    world.socket.give(news);
    scene.report(at(1));
    world.run(25);
  }
  assert.deepEqual(
    world.socket.all('report').map(({ corrections }) => corrections),
    [0, 1, 2, 0],
  );
});

test('a resume sends again the profile and the messages that the server lacks, and a close tells of the rest', (t) => {
  const { world, scene, seen } = start(t);
  const buffer = new Uint8Array(1);
  for (const kind of [1, 2, 3, 4]) scene.send(kind, buffer.fill(kind), 7n);
  scene.setProfile({ name: 'new' });
  world.socket.fire('close');
  world.socket.fire('open').give(placed({ visit: 2, droppedFor: Reason.DISCONNECTED, lastPost: 2n }));
  scene.send(5, buffer.fill(5));
  const posts = world.socket.all('post').map(({ number, data }) => `${number}: ${data}`);
  assert.deepEqual([posts, world.socket.all('profile')[0]?.name], [['3: 3', '4: 4', '5: 5'], 'new']);

  world.socket.give(
    { $case: 'receipt', value: { post: 1n, number: 1n, failure: undefined } },
    { $case: 'receipt', value: { post: 3n, number: 2n, failure: { $case: 'undelivered', value: true } } },
  );
  scene.logOut();
  world.socket.give(
    { $case: 'receipt', value: { post: 5n, number: 3n, failure: undefined } },
    { $case: 'closed', value: { reason: Reason.LOGGED_OUT, detail: '' } },
  );
  assert.deepEqual(
    seen.undelivered,
    [3, 2, 4].map((kind) => ({ kind, data: Uint8Array.of(kind), to: 7n })),
  );
});

test('a numbered message is confirmed at once', (t) => {
  const { world } = start(t);
  const message = (number: bigint): Incoming => ({ $case: 'message', value: { kind: 1, data: bytes(''), number } });
  world.socket.give(message(0n)).give(message(1n), message(2n));
  assert.deepEqual(world.socket.all('received'), [2n]);
});

test("an NPC's id cannot be taken for a player's", (t) => {
  const { world, scene } = start(t);
  const npc = { id: 1n, profile: undefined, motion: move(2, 0), entered: true, npc: true };
  world.socket.give(appear(1, 1n), { $case: 'appear', value: npc });
  for (const who of scene.view) {
    scene.send(1, bytes(''), who);
    // @ts-expect-error: the compiler refuses it too.
    if (who.npc) assert.throws(() => scene.send(1, bytes(''), who.id), /for an NPC, pass the character/);
  }
  assert.deepEqual(
    world.socket.all('post').map(({ audience }) => audience),
    [
      { $case: 'player', value: 1n },
      { $case: 'npc', value: 1 },
    ],
  );
});
