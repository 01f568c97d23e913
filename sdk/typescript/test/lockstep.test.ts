// Lockstep rooms on a real server.
import assert from 'node:assert/strict';
import { type TestContext, test } from 'node:test';
import { seatTokenEncode } from '../dist/generated/tickshard/v1/room.js';
import { ArenaClient, type Frame, LockstepClient } from '../dist/index.js';
import { readToken } from '../dist/wire/token.js';
import { arenaEvents, BIG_ID, bytes, lockstepEvents, text } from './common.js';
import { network, serve, until } from './server.js';

const CONFIG = '[rooms.quick]\nframe_hz = 60\nspectator_delay_s = 0\ninput_kinds = [1, 2]\n[rooms.arena]';

/** Runs a game's loop, which keeps its frames and calls `each` after every one. */
function play(t: TestContext, token: string, each: (frame: Frame, room: LockstepClient) => void = () => {}) {
  const net = network();
  const room = LockstepClient.join(token, { WebSocket: net.WebSocket, gameVersion: '1.4' });
  const frames: Frame[] = [];
  const loop = setInterval(() => {
    for (const frame of room.frames()) {
      frames.push(frame);
      each(frame, room);
    }
  }, 8);
  const stop = () => {
    clearInterval(loop);
    room.close();
  };
  t.after(stop);
  return { room, net, frames, stop, seen: lockstepEvents(room) };
}

const inputsOf = (frames: Frame[], seat: number) =>
  frames.flatMap(({ inputs }) => inputs.filter(({ sender }) => sender === seat).map(({ data }) => text(data)));

test('a battle with cut streams loses and doubles no input, and a spectator and the replay see the same', async (t) => {
  const server = await serve(t, CONFIG);
  const { id, token, result } = await server.createRoom('quick', [BIG_ID, 2n], { version: '1.4' });
  let sending = true;
  const players = [0, 1].map((seat) => {
    const sent: string[] = [];
    let hash = 0n;
    const player = play(t, token(seat), (frame, room) => {
      for (const { data } of frame.inputs) hash = BigInt.asUintN(64, hash * 31n + BigInt(text(data)));
      if (frame.checked) room.reportChecksum(hash + BigInt(frame.seed));
      // Now and then as a monster's, so that every form of input follows every other.
      const monster = frame.index % 7;
      for (const actor of sending ? [room.hosts({ monster }) ? { monster } : undefined, undefined] : []) {
        assert.equal(room.sendInput(1, bytes(`${sent.length}`), { actor }), sent.length);
        sent.push(`${sent.length}`);
      }
    });
    return { ...player, sent };
  });
  const [ada, bob] = players;
  assert(ada && bob);
  ada.room.ready(bytes('sword'));
  bob.room.setLoaded(40);
  await until(() => ada.seen.lobby.at(-1)?.seats.join() === 'ready,40');
  bob.room.ready(bytes('bow'));

  for (const way of ['up', 'down', 'up'] as const) {
    const settled = ada.room.settledInputs;
    await until(() => ada.room.settledInputs > settled + 50 && ada.net.sockets.at(-1)?.losing === undefined);
    await ada.net.cut(way);
    await until(
      () => ada.room.signal && ada.net.sockets.at(-1)?.losing === undefined && ada.room.signal.silenceMs < 50,
    );
  }
  const watcher = play(t, (await (await server.call('POST', `rooms/${id}/spectators`)).json()).token);
  await until(() => watcher.frames.length);
  assert.deepEqual([watcher.room.seat, watcher.room.sendInput(1, bytes('1'))], [undefined, undefined]);
  sending = false;
  await until(() => players.every(({ room, sent }) => room.settledInputs === sent.length));
  for (const { room } of players) room.reportEnd(bytes('draw'));
  await until(() => [ada, bob, watcher].every(({ seen }) => seen.ended.length));

  assert.equal(ada.net.sockets.length, 4);
  assert.deepEqual(ada.seen.joined[0]?.seats[0], { zone: 1, player: BIG_ID, side: 0 });
  assert.deepEqual(ada.frames[0]?.events[0], { type: 'start', loadouts: [bytes('sword'), bytes('bow')] });
  const verdict = { type: 'verdict', agreement: 'agreed', result: bytes('draw'), dissenters: [], stored: true };
  assert.deepEqual(ada.frames.at(-1)?.events.at(-1), verdict);
  assert(ada.frames.some(({ inputs }) => inputs.some(({ actor }) => actor.monster !== undefined)));
  assert.deepEqual([inputsOf(ada.frames, 0), inputsOf(ada.frames, 1)], [ada.sent, bob.sent]);
  for (const { frames, seen } of [ada, bob, watcher]) {
    assert.deepEqual(frames, ada.frames);
    assert.deepEqual([seen.ended[0]?.reason, seen.inputSkipped, seen.error], ['finished', [], []]);
  }
  assert.deepEqual((await result()).desyncs, []);

  // The file is written off the shards, and so can be a moment behind the result.
  const replayed = await until(async () => {
    const file = await (await server.call('GET', `rooms/${id}/replay`)).arrayBuffer();
    const replay = LockstepClient.replay(new Uint8Array(file));
    const [{ ended }, frames] = [lockstepEvents(replay), [] as Frame[]];
    for (let frame = replay.nextFrame(); frame; frame = replay.nextFrame()) frames.push(frame);
    return ended[0]?.reason === 'finished' && frames;
  });
  assert.deepEqual(replayed, ada.frames);
});

test('a new client takes a seat over from frame 1, hears of its own skipped inputs, and leaves', async (t) => {
  const server = await serve(t, CONFIG);
  const { token } = await server.createRoom('quick', [1n, 2n]);
  const [first, other] = [play(t, token(0)), play(t, token(1))];
  for (const { room } of [first, other]) room.ready();
  await until(() => first.frames.length);
  first.room.sendInput(9, bytes('forbidden'));
  first.room.sendInput(1, bytes('old'));
  await until(() => first.room.settledInputs === 2);

  const second = play(t, token(0));
  await until(() => second.frames.length);
  second.room.sendInput(2, bytes('left'), { replaceable: true });
  second.room.sendInput(2, bytes('right'), { replaceable: true });
  second.room.sendInput(1, bytes('theirs'), { actor: { seat: 1 } });
  await until(() => second.room.settledInputs === 3 && first.seen.ended.length);
  assert.deepEqual(first.seen.inputSkipped, [{ input: 0, why: 'kind_not_allowed' }]);
  assert.deepEqual(second.seen.inputSkipped, [
    { input: 0, why: 'superseded' },
    { input: 2, why: 'foreign_actor' },
  ]);
  assert.deepEqual([inputsOf(second.frames, 0), first.seen.ended[0]?.reason], [['old', 'right'], 'replaced']);
  assert((second.room.signal?.roundTripMs ?? 0) > 0);

  second.room.leave();
  assert.equal((await until(() => second.seen.ended[0])).reason, 'left');
  await until(() => [0, 1, 2, 3, 4].every((monster) => other.room.hosts({ monster })));

  // Whether an input is packed short depends on the one before it, also if that is a monster's.
  const mixed = ['x', 'abc', 'y', 'def', 'ghi'];
  for (const [index, input] of mixed.entries()) {
    other.room.sendInput(1, bytes(input), { actor: index % 2 ? { monster: 70 } : undefined });
  }
  await until(() => other.room.settledInputs === mixed.length);
  assert.deepEqual(inputsOf(other.frames, 1), mixed);
});

test('every client gets the data, and newcomers catch up with the same frames and play', async (t) => {
  const server = await serve(t, CONFIG);
  // The data takes many packets.
  const data = { map: 'é'.repeat(30_000) };
  const seats = [{ player: '1', data: { gear: ['axe'] } }, { player: '2' }];
  const { token, add } = await server.createRoom('quick', [], { data, seats });
  const ada = play(t, token(0));
  await until(() => ada.seen.joined.length);
  const bob = play(t, await add('seats', { player: '3', replaces: 1, data: 'early' }));
  for (const { room } of [ada, bob]) room.ready();
  await until(() => ada.frames.length > 10);
  assert.deepEqual(ada.seen.seated, [{ seat: 1, zone: 1, player: 3n, side: 0, data: 'early' }]);

  /** Sends one input as soon as it may, and waits until that has landed. */
  const speak = async ({ room }: typeof ada, word: string) => {
    const presence = () =>
      ada.frames
        .flatMap(({ events }) => events)
        .filter((event) => event.type === 'presence' && event.seat === room.seat);
    await until(
      () => Object.values(presence().at(-1) ?? {}).includes('online') && room.hosts({ seat: room.seat ?? 0 }),
    );
    room.sendInput(1, bytes(word));
    await until(() => room.settledInputs === 1 && inputsOf(ada.frames, room.seat ?? 0).includes(word));
  };
  const cy = play(t, await add('seats', { player: `${BIG_ID}`, data: [1] }));
  cy.room.ready(bytes('bow'));
  await speak(cy, 'cy');
  const dee = play(t, await add('seats', { player: '5', replaces: 2 }));
  dee.room.ready();
  await until(
    () =>
      cy.seen.ended.length &&
      ada.frames.flatMap(({ events }) => events).filter(({ type }) => type === 'seated').length === 2,
  );
  await speak(dee, 'dee');

  const events = ada.frames.flatMap((frame) => frame.events);
  assert.deepEqual(
    events.filter(({ type }) => type === 'seated'),
    [
      { type: 'seated', seat: 2, zone: 1, player: BIG_ID, side: 0, data: [1], takesOver: false },
      { type: 'seated', seat: 2, zone: 1, player: 5n, side: 0, data: undefined, takesOver: true },
    ],
  );
  assert.deepEqual(
    events.find((event) => event.type === 'presence' && event.seat === 2),
    { type: 'presence', seat: 2, presence: 'joining' },
  );
  assert.deepEqual([inputsOf(dee.frames, 2), cy.seen.ended[0]?.reason], [['cy', 'dee'], 'kicked']);
  for (const { frames, seen } of [ada, bob, cy, dee]) {
    assert.deepEqual([seen.joined[0]?.data, seen.joined[0]?.seatData], [data, [{ gear: ['axe'] }, undefined]]);
    assert.deepEqual(frames.slice(0, ada.frames.length), ada.frames.slice(0, frames.length));
    assert.deepEqual([seen.inputSkipped, seen.error], [[], []]);
  }
});

test('votes pause a room until one is taken back, and so does the backend', async (t) => {
  const server = await serve(t, CONFIG);
  const { id, token } = await server.createRoom('quick', [1n, 2n]);
  const [ada, bob] = [play(t, token(0)), play(t, token(1))];
  for (const { room } of [ada, bob]) room.ready();
  let told = 0;
  /** Waits for the next word on the pause. */
  const next = async () => {
    await until(() => ada.seen.pause[told] && bob.seen.pause[told]);
    const { leftMs, ...rest } = ada.seen.pause[told++] ?? assert.fail();
    assert(leftMs > 0);
    return rest;
  };
  await until(() => ada.frames.length && bob.frames.length);
  ada.room.votePause();
  assert.deepEqual(await next(), { paused: false, byBackend: false, voters: [0] });
  bob.room.votePause();
  assert.deepEqual(await next(), { paused: true, byBackend: false, voters: [0, 1] });
  const pausedAt = ada.frames.length;
  assert.equal(bob.frames.length, pausedAt);
  let resumedAt = 0;
  ada.room.on('pause', () => (resumedAt ||= ada.frames.length));
  bob.room.votePause(false);
  assert.deepEqual([await next(), resumedAt], [{ paused: false, byBackend: false, voters: [] }, pausedAt]);

  await server.call('POST', `rooms/${id}/pause`);
  assert.deepEqual(await next(), { paused: true, byBackend: true, voters: [] });
  ada.room.votePause();
  assert.deepEqual(await next(), { paused: true, byBackend: true, voters: [0] });
  await server.call('DELETE', `rooms/${id}/pause`);
  assert.deepEqual(await next(), { paused: false, byBackend: false, voters: [] });
  await until(() => ada.frames.length > pausedAt + 10);
});

test('a full backlog of the largest inputs lands whole, over one stream', async (t) => {
  const server = await serve(t, '[rooms.wide]\nframe_hz = 128\nseat_bytes_per_frame = 4096');
  const { room, frames, net, seen } = play(t, (await server.createRoom('wide', [1n])).token(0));
  room.ready();
  await until(() => frames.length);
  const sent: string[] = [];
  await until(() => {
    for (;;) {
      const input = `${sent.length}`.padStart(512);
      if (sent.length === 1000 || room.sendInput(1, bytes(input)) === undefined) return room.settledInputs === 1000;
      sent.push(input);
    }
  });
  assert.deepEqual([inputsOf(frames, 0), seen.inputSkipped, net.sockets.length], [sent, [], 1]);
});

test('a desync is named', async (t) => {
  const { token, result } = await (await serve(t, CONFIG)).createRoom('quick', [1n, 2n]);
  for (const seat of [0, 1]) {
    play(t, token(seat), ({ index }, room) => {
      room.reportChecksum(BIG_ID - BigInt(seat));
      if (index === 35) room.reportEnd(bytes(`${seat} won`));
    }).room.ready();
  }
  const { desyncs, verdict } = await result();
  assert.equal(verdict?.agreement, 'disputed');
  assert.match(JSON.stringify(desyncs), /20000000000001/);
});

test('each way not to get in has its reason', async (t) => {
  const server = await serve(t, CONFIG);
  const reasonFor = async (token: string) => {
    const { seen } = play(t, token);
    return (await until(() => seen.ended[0])).reason;
  };
  const [lockstep, newer, arena, cancelled] = await Promise.all([
    server.createRoom('quick', [1n]),
    server.createRoom('quick', [2n], { version: '2.0' }),
    server.createRoom('arena', [3n]),
    server.createRoom('quick', [4n]),
  ]);
  await server.call('DELETE', `rooms/${cancelled.id}`);
  const wrongSecret = seatTokenEncode({ ...readToken(lockstep.token(0)), secret: new Uint8Array(32) }).finish();
  assert.equal(await reasonFor(Buffer.from(wrongSecret).toString('base64url')), 'bad_token');
  assert.equal(await reasonFor(newer.token(0)), 'wrong_game_version');
  assert.equal(await reasonFor(arena.token(0)), 'wrong_kind_of_room');
  assert.equal(await reasonFor(cancelled.token(0)), 'cancelled');
  const { ended } = arenaEvents(ArenaClient.join(lockstep.token(0), network()));
  assert.equal((await until(() => ended[0])).reason, 'wrong_kind_of_room');
});

test('a leave that is followed at once by close gives the seat up', async (t) => {
  const server = await serve(t, CONFIG);
  const { token } = await server.createRoom('quick', [1n, 2n]);
  const [first, other] = [play(t, token(0)), play(t, token(1))];
  for (const { room } of [first, other]) room.ready();
  await until(() => first.frames.length);
  first.room.leave();
  first.stop();
  await until(() => other.frames.some(({ events }) => events.some((event) => Object.values(event).includes('left'))));
});

test('a battle loses and doubles no input while its server crashes and is taken over', async (t) => {
  const server = await serve(t, CONFIG);
  const { token } = await server.createRoom('quick', [1n], { version: '1.4' });
  const sent: string[] = [];
  const { room, frames } = play(t, token(0));
  room.ready();
  await until(() => frames.length);
  const sender = setInterval(
    () => room.sendInput(1, bytes(`${sent.length}`)) === undefined || sent.push(`${sent.length}`),
    20,
  );
  t.after(() => clearInterval(sender));
  for (const how of ['crash', 'take-over', 'crash'] as const) {
    await server.replace(how);
    const had = frames.length;
    await until(() => frames.length > had + 30);
  }
  clearInterval(sender);
  await until(() => room.settledInputs === sent.length);
  assert.deepEqual(inputsOf(frames, 0), sent);
  assert(frames.every(({ index }, at) => index === at + 1));
});
