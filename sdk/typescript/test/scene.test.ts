// Scenes on a real server.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type TestContext, test } from 'node:test';
import { LockstepClient, SceneClient, type SceneOptions } from '../dist/index.js';
import { BIG_ID, bytes, lockstepEvents, sceneEvents, text } from './common.js';
import { network, serve, until } from './server.js';

const SECRET = 'a secret of at least thirty-two characters';

function ticketOf(player: bigint): string {
  const part = (value: object) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const claims = { sub: `${player}`, zone: 1, exp: Math.round(Date.now() / 1000) + 600, attrs: { level: 10 } };
  const signed = `${part({ alg: 'HS256', typ: 'JWT' })}.${part(claims)}`;
  return `${signed}.${createHmac('sha256', SECRET).update(signed).digest('base64url')}`;
}

function connect(t: TestContext, url: string, player: bigint, options: Partial<SceneOptions> = {}) {
  const net = network();
  const login = { development: { zone: 1, player } };
  const scene = SceneClient.connect(url, { login, WebSocket: net.WebSocket, ...options });
  const seen = sceneEvents(scene);
  t.after(() => scene.close());
  return { scene, seen, net };
}

async function enter(...given: Parameters<typeof connect>) {
  const player = connect(...given);
  await until(() => player.seen.arrived.length + player.seen.closed.length);
  assert.deepEqual([player.seen.closed, player.seen.error], [[], []]);
  return player;
}

test('two players see each other, move, chat and log out, with every id unchanged', async (t) => {
  const url = `ws://${(await serve(t)).listen}`;
  const attributes = { gold: -BIG_ID, title: 'Dr', vip: true, height: 1.75 };
  const ada = await enter(t, url, BIG_ID, { profile: { name: 'Ada', attributes } });
  const bob = await enter(t, url, 2n ** 64n - 1n);
  assert.deepEqual([ada.seen.placed[0]?.player, ada.seen.placed[0]?.interest.type], [BIG_ID, 'grid']);
  const who = await until(() => [...bob.scene.view].find(({ npc }) => !npc));
  assert.deepEqual([who.id, who.profile], [BIG_ID, { name: 'Ada', attributes, dropped: false, inBattle: false }]);

  const path = [
    { x: 5, y: 0, z: 5 },
    { x: -5.5, y: 1, z: 5 },
  ];
  const walking = { position: { x: 1.25, y: 2, z: -3.07 }, facing: 270.5, stopped: false, path, speed: 4.5 };
  const standing = { position: { x: -1, y: 2, z: 0.01 }, facing: 0, stopped: true, path: [], speed: 0 };
  for (const motion of [walking, standing]) {
    ada.scene.report(motion);
    await until(() => who.motion.position.x === motion.position.x);
    assert.deepEqual(who.motion, motion);
    // On the path, it is drawn beyond the position that was sent.
    await until(() =>
      motion.stopped ? bob.scene.poseOf(who).position.x === -1 : bob.scene.poseOf(who).position.z > 0,
    );
  }
  assert.deepEqual(bob.scene.poseOf(who), { position: standing.position, facing: 0, moving: false });

  ada.scene.send(1, bytes('view'));
  ada.scene.send(2, bytes('line'), 'scene');
  ada.scene.send(3, bytes('you'), 2n ** 64n - 1n);
  ada.scene.send(4, bytes('nobody'), BIG_ID - 1n);
  ada.scene.setProfile({ name: 'Lady Ada' });
  ada.scene.report({ position: { x: 1e6, y: 0, z: 0 }, facing: 0 });
  const heard = () => bob.seen.message.filter(({ sender }) => sender === BIG_ID).map(({ data }) => text(data));
  await until(() => heard().length === 3 && who.profile.name === 'Lady Ada');
  assert.deepEqual(heard(), ['view', 'line', 'you']);
  assert.equal((await until(() => ada.seen.refused[0])).reason, 'not_found');
  assert.equal((await until(() => ada.seen.corrected[0])).reason, 'out_of_bounds');
  assert((await until(() => ada.scene.roundTripMs)) > 0);

  ada.scene.logOut();
  assert.equal((await until(() => ada.seen.closed[0])).reason, 'logged_out');
  assert.equal((await until(() => bob.seen.left.find((left) => left.who === who))).exited, true);
});

test('tickets and transfers', async (t) => {
  const server = await serve(t, `ticket_secret = "${SECRET}"`);
  const url = `ws://${server.listen}`;
  const forger = connect(t, url, 1n, { login: { ticket: `${ticketOf(1n)}A` } });
  assert.equal((await until(() => forger.seen.closed[0])).reason, 'bad_ticket');

  const maps: number[] = [];
  const login = { ticket: ticketOf(BIG_ID) };
  const { scene, seen } = await enter(t, url, BIG_ID, { login, load: (map) => maps.push(map) });
  scene.transfer({ portal: 1 });
  assert.equal((await until(() => seen.transferRefused[0])).reason, 'out_of_reach');
  scene.report({ position: { x: 0, y: 0, z: 50 }, facing: 0 });
  scene.report({ position: { x: 0, y: 0, z: 100 }, facing: 0 });
  scene.transfer({ portal: 1 });
  await until(() => seen.arrived.length === 2);
  await server.call('POST', `players/1/${BIG_ID}/transfer`, { scene: 5 });
  await until(() => seen.arrived.length === 3);
  scene.transfer('back');
  await until(() => seen.arrived.length === 4);
  await server.call('POST', `players/1/${BIG_ID}/transfer`, { scene: 2, position: [7, 0, 8] });
  await until(() => seen.arrived.length === 5);
  assert.deepEqual(seen.jumped[0]?.position, { x: 7, y: 0, z: 8 });
  assert.deepEqual(maps, [1, 2, 5, 2]);
  scene.transfer({ scene: 3 });
  assert.deepEqual(await until(() => seen.casting[0]), { durationMs: 3000 });
});

test('a cut stream resumes in its place, with each message once; so does a new client, by the token', async (t) => {
  const server = await serve(t);
  const url = `ws://${server.listen}`;
  const [ada, bob] = [await enter(t, url, BIG_ID), await enter(t, url, 2n)];
  const tell = (words: string) => server.call('POST', `players/1/${BIG_ID}/message`, { kind: 99, text: words });
  const told = () => ada.seen.message.filter(({ kind }) => kind === 99).map(({ data }) => text(data));
  await tell('before');
  await until(() => told().length && ada.scene.view.size);
  await ada.net.cut('down', () => tell('during'));
  await until(() => ada.seen.arrived.length === 2);
  await tell('after');
  await until(() => told().includes('after'));
  assert.deepEqual(told(), ['before', 'during', 'after']);
  assert.deepEqual([ada.seen.dropped.length, ada.seen.placed[1]?.resumed], [1, 'disconnected']);
  assert.equal([...ada.scene.view].filter(({ id, npc }) => id === 2n && !npc).length, 1);
  assert.equal(ada.seen.appeared.length - ada.seen.left.length, ada.scene.view.size);

  ada.scene.close();
  const reloaded = await enter(t, url, 0n, { login: { resume: ada.scene.resumeToken ?? '' } });
  assert.equal(reloaded.seen.placed[0]?.player, BIG_ID);
  assert(!bob.seen.left.some(({ who }) => who.id === BIG_ID));

  await enter(t, url, BIG_ID);
  assert.equal((await until(() => reloaded.seen.closed[0])).reason, 'replaced');
});

test('a message that is sent into a broken stream arrives once, and one to a player who is gone comes back', async (t) => {
  const server = await serve(t);
  const url = `ws://${server.listen}`;
  const [ada, bob] = [await enter(t, url, 1n), await enter(t, url, 2n)];
  const heard = () => bob.seen.message.filter(({ sender }) => sender === 1n).map(({ data }) => text(data));
  for (const [index, lost] of (['up', 'down'] as const).entries()) {
    await ada.net.cut(lost, async () => {
      ada.scene.send(1, bytes(lost), 2n);
      if (lost === 'down') await until(() => heard().includes(lost));
    });
    await until(() => ada.seen.arrived.length === index + 2);
  }
  ada.scene.send(1, bytes('last'), 2n);
  await until(() => heard().includes('last'));
  assert.deepEqual(heard(), ['up', 'down', 'last']);

  bob.scene.close();
  ada.scene.send(2, bytes('too late'), 2n);
  // The answer to this shows that the server has taken the one before.
  ada.scene.send(3, bytes(''), 99n);
  await until(() => ada.seen.refused.length);
  await server.call('POST', 'players/1/2/kick', {});
  assert.deepEqual(await until(() => ada.seen.undelivered[0]), { kind: 2, data: bytes('too late'), to: 2n });
});

test('a drain redirects a player, who resumes at the new server from then on', async (t) => {
  const config = `ticket_secret = "${SECRET}"`;
  const [old, next] = await Promise.all([serve(t, config), serve(t, config)]);
  const { scene, seen, net } = await enter(t, `ws://${old.listen}`, BIG_ID, { login: { ticket: ticketOf(BIG_ID) } });
  const position = { x: 12, y: 0, z: -7 };
  scene.report({ position, facing: 0, stopped: true });
  await until(async () => (await (await old.call('GET', `players/1/${BIG_ID}`)).json()).position[0] === 12);
  await old.call('POST', 'drain', { redirect: next.listen });
  await until(() => seen.arrived.length === 2);
  assert.deepEqual(seen.redirected, [{ address: next.listen }]);
  assert.deepEqual([seen.placed[1]?.player, seen.placed[1]?.position], [BIG_ID, position]);
  await net.cut('up');
  await until(() => seen.arrived.length === 3);
  assert.deepEqual([net.sockets.at(-1)?.url, seen.closed], [`ws://${next.listen}/`, []]);
});

test('wss, to a scene and from its seat notice to a room', async (t) => {
  const { listen, folder, createRoom } = await serve(t, '[tls]\ncertificate = "chain.pem"\nkey = "key.pem"', (cwd) => {
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out chain.pem';
    const names = '-subj /CN=localhost -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', `${request} ${names}`.split(' '), { cwd, stdio: 'pipe' });
  });
  const untrusting = connect(t, `wss://${listen}`, 1n);
  assert.equal((await until(() => untrusting.seen.closed[0])).reason, 'disconnected');

  const { WebSocket, sockets } = network({ ca: readFileSync(join(folder, 'chain.pem')) });
  const { scene, seen } = await enter(t, `wss://${listen}`, BIG_ID, { WebSocket });
  const { id } = await createRoom('lockstep', [BIG_ID]);
  const seat = await until(() => seen.seated[0]);
  const room = LockstepClient.join(seat.token, scene.transport);
  t.after(() => room.close());
  const { joined } = lockstepEvents(room);
  room.ready();
  await until(() => room.nextFrame());
  assert.deepEqual([`${seat.room}`, `${joined[0]?.room}`, sockets[1]?.url], [id, id, `wss://${listen}/`]);
});

test('a logout that is followed at once by close removes the player', async (t) => {
  const url = `ws://${(await serve(t)).listen}`;
  const [ada, bob] = [await enter(t, url, 1n), await enter(t, url, 2n)];
  await until(() => bob.scene.view.size);
  ada.scene.logOut();
  ada.scene.close();
  const { who, exited } = await until(() => bob.seen.left[0]);
  assert.deepEqual([exited, who.profile.dropped], [true, false]);
});
