// Queues, rooms and teams on a real server.
import assert from 'node:assert/strict';
import { type TestContext, test } from 'node:test';
import { type Answer, type EntryState, LockstepClient, SceneClient, type SceneOptions } from '../dist/index.js';
import { BIG_ID, lockstepEvents, sceneEvents } from './common.js';
import { network, serve, until } from './server.js';

const CONFIG = `
[teams]
by_players = true

[rooms.brawl]
max_seats = 2
start_with_first = true
equal = ["mode"]
drop_in = true
listed = true
private = true

[rooms.lockstep]

[queues.duel]
room = "lockstep"
sides = 2
side_size = 1

[queues.careful]
room = "lockstep"
sides = 2
side_size = 1
accept_s = 15

[queues.pairs]
room = "lockstep"
sides = 2
side_size = 2
`;

async function logIn(t: TestContext, listen: string, player: bigint, options: Partial<SceneOptions> = {}) {
  const net = network();
  const login = { development: { zone: 1, player } };
  const scene = SceneClient.connect(`ws://${listen}`, { login, noScene: true, WebSocket: net.WebSocket, ...options });
  const seen = sceneEvents(scene);
  t.after(() => {
    scene.close();
    assert.deepEqual(seen.error, []);
  });
  await until(() => seen.placed.length + seen.closed.length);
  assert.deepEqual(seen.closed, []);
  const reach = (state: EntryState) => until(() => (scene.entry?.state === state ? scene.entry : undefined));
  return { scene, lobby: scene.lobby, seen, net, reach, seat: () => until(() => seen.seated[0]) };
}

async function start(t: TestContext) {
  const { listen } = await serve(t, CONFIG);
  const player = (id: bigint) => logIn(t, listen, id);
  const [ada, bob, cy, dee] = await Promise.all([player(BIG_ID), player(2n), player(3n), player(4n)]);
  return { listen, ada, bob, cy, dee };
}

async function granted(asked: Promise<Answer>): Promise<void> {
  assert.equal((await asked).refused, undefined);
}

test('two players with no scene meet in a queue, and play', async (t) => {
  const { ada, bob } = await start(t);
  assert.deepEqual([ada.seen.placed[0]?.scene, ada.scene.view.size], [0, 0]);
  await granted(ada.lobby.search({ queue: 'duel' }));
  assert.equal((await ada.reach('waiting')).queue, 'duel');
  await granted(bob.lobby.search({ queue: 'duel' }));
  const rooms = [];
  for (const { reach, seat, scene } of [ada, bob]) {
    assert.deepEqual([(await reach('matched')).room, (await seat()).room], Array(2).fill(ada.scene.entry?.room));
    const room = LockstepClient.join((await seat()).token, scene.transport);
    t.after(() => room.close());
    room.on('joined', () => room.ready());
    rooms.push(room);
  }
  for (const room of rooms) await until(() => room.nextFrame());
});

test('a search is refused with its reason, can be cancelled, and waits for all to accept', async (t) => {
  const { ada, bob, cy } = await start(t);
  assert.match((await ada.lobby.search({ queue: 'unheard of' })).refused?.detail ?? '', /queue/);
  for (const { lobby } of [ada, bob]) await granted(lobby.search({ queue: 'careful' }));
  assert.equal((await ada.lobby.search({ queue: 'pairs' })).refused?.reason, 'busy');
  assert(((await bob.reach('accepting')).acceptWithinMs ?? 0) > 5000);
  await granted(bob.lobby.cancel());
  await Promise.all([bob.reach('cancelled'), until(() => ada.scene.entry?.why && ada.scene.entry.state === 'waiting')]);

  await granted(cy.lobby.search({ queue: 'careful' }));
  for (const { reach, lobby } of [ada, cy]) await granted(reach('accepting').then(() => lobby.accept()));
  assert.deepEqual([(await ada.seat()).room, bob.seen.seated], [(await cy.seat()).room, []]);
});

test('players drop in, pick from the list, and join by a code', async (t) => {
  const { listen, ada, bob, cy, dee } = await start(t);
  const values = { mode: 'é' };
  await granted(ada.lobby.search({ dropIn: 'brawl' }, { values }));
  await granted(cy.lobby.search({ createPrivate: 'brawl' }, { values }));
  const [{ room }, { code = '' }] = await Promise.all([ada.seat(), cy.reach('matched')]);
  const listed = await until(async () => {
    const page = await bob.lobby.listRooms('brawl', { values });
    return page.rooms.length ? page : undefined;
  });
  const rooms = [{ room, values, players: 1, seats: 2, locked: false, published: undefined }];
  assert.deepEqual(listed, { refused: undefined, rooms, next: undefined });
  assert.deepEqual((await bob.lobby.listRooms('brawl', { after: room })).rooms, []);
  assert.equal((await bob.lobby.listRooms('lockstep')).refused?.reason, 'not_allowed');

  await granted(bob.lobby.search({ room }));
  await granted(dee.lobby.search({ code: code.toLowerCase().replace('-', ' ') }));
  assert.deepEqual([(await bob.seat()).room, (await dee.seat()).room], [room, (await cy.seat()).room]);

  const eve = await logIn(t, listen, 5n);
  await granted(eve.lobby.search({ createPublic: 'brawl' }, { values }));
  assert.notEqual((await eve.seat()).room, room);
});

test('players make a team, change it, and queue on one side', async (t) => {
  const { ada, bob, cy, dee } = await start(t);
  await granted(ada.lobby.createTeam());
  const code = await until(() => ada.scene.team?.code);
  await granted(ada.lobby.invite(2n));
  assert.deepEqual(await until(() => bob.seen.invited[0]), { sender: BIG_ID, name: '', code });
  for (const { lobby } of [bob, cy, dee]) await granted(lobby.joinTeam(code));
  await granted(dee.lobby.leaveTeam());
  assert.equal((await bob.lobby.removeMember(3n)).refused?.reason, 'not_allowed');
  await granted(ada.lobby.passLead(2n));
  await granted(bob.lobby.removeMember(3n));
  await until(() => ada.scene.team?.code !== code && !cy.scene.team && !dee.scene.team);
  assert.deepEqual([ada.scene.team?.leader, new Set(ada.scene.team?.members)], [2n, new Set([BIG_ID, 2n])]);

  await granted(bob.lobby.search({ queue: 'pairs' }, { team: true }));
  for (const { lobby } of [cy, dee]) await granted(lobby.search({ queue: 'pairs' }));
  const room = LockstepClient.join((await ada.seat()).token, ada.scene.transport);
  t.after(() => room.close());
  const { joined } = lockstepEvents(room);
  const { seats } = await until(() => joined[0]);
  const sideOf = (id: bigint) => seats.find(({ player }) => player === id)?.side;
  assert.deepEqual([sideOf(BIG_ID) === sideOf(2n), sideOf(2n) === sideOf(3n)], [true, false]);
});

test('a request takes effect once, whether it or its answer is lost', async (t) => {
  const { ada, bob } = await start(t);
  for (const [way, { lobby, net, scene }] of [['up', ada] as const, ['down', bob] as const]) {
    const cut = net.cut(way);
    // A second team would be refused.
    await Promise.all([granted(lobby.createTeam()), cut]);
    await until(() => scene.team?.code);
    assert.equal(net.sockets.length, 2);
  }
});

test('a reloaded page is told of its entry, and its own requests count', async (t) => {
  const { listen, ada } = await start(t);
  await granted(ada.lobby.search({ queue: 'pairs' }));
  const { id } = await ada.reach('waiting');
  const resume = ada.scene.resumeToken ?? '';
  ada.scene.close();
  const again = await logIn(t, listen, BIG_ID, { login: { resume } });
  assert.equal((await again.reach('waiting')).id, id);
  await granted(again.lobby.cancel());
  await again.reach('cancelled');
});
