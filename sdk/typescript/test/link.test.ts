// Rooms' clients against a scripted room: the link's bounds and time-outs, the jitter buffer, and interpolation.
import assert from 'node:assert/strict';
import { type TestContext, test } from 'node:test';
import { setImmediate as settle } from 'node:timers/promises';
import { type SeatRecord, seatRecordDecode } from '../dist/generated/tickshard/v1/room.js';
import { Reason } from '../dist/generated/tickshard/v1/stream.js';
import { ArenaClient, LockstepClient } from '../dist/index.js';
import { urlOf } from '../dist/transport.js';
import { concat, NO_BYTES, Reader, varint } from '../dist/wire/bytes.js';
import { SLOT } from '../dist/wire/snapshot.js';
import { arenaEvents, bytes, lockstepEvents, randomOf } from './common.js';
import { FakeRoom, type FakeSocket, fakeWorld, frame, packet, roster, snapshot, TOKEN } from './fake.js';

/** Running at 20 Hz, with frame 1 taken. */
function lockstep(t: TestContext, earlierInputs = 0n) {
  const world = fakeWorld(t);
  const client = LockstepClient.join(TOKEN, { WebSocket: world.WebSocket });
  const [seen, room] = [lockstepEvents(client), new FakeRoom()];
  world.socket.challenge().give(room.packet([roster(), frame()], { earlierInputs }));
  client.nextFrame();
  return { world, client, seen, room };
}

function arena(t: TestContext) {
  const world = fakeWorld(t);
  const client = ArenaClient.join(TOKEN, { WebSocket: world.WebSocket });
  const [seen, room] = [arenaEvents(client), new FakeRoom()];
  world.socket.challenge().give(room.packet([roster(true)], { earlierInputs: 10n }));
  const tick = (...parts: Parameters<typeof snapshot>) => {
    world.sleep(50);
    world.socket.give(room.packet([], snapshot(...parts)));
    return client.advance();
  };
  return { world, client, seen, tick };
}

const sentLog = (socket: FakeSocket) => concat(...socket.packets().map(({ chunk }) => chunk));

function sentRecords(socket: FakeSocket) {
  const [reader, records] = [new Reader(sentLog(socket)), [] as SeatRecord['body'][]];
  while (!reader.done) records.push(seatRecordDecode(reader.delimited()).body);
  return records;
}

test("a room's URL is its token's address, unless the options say otherwise", (t) => {
  const { WebSocket, sockets } = fakeWorld(t);
  for (const options of [{ secure: false }, {}, { urlOf: (address: string) => `wss://proxy/${address}` }]) {
    LockstepClient.join(TOKEN, { WebSocket, ...options });
  }
  Object.assign(globalThis, { location: { protocol: 'https:' } });
  t.after(() => Reflect.deleteProperty(globalThis, 'location'));
  // A page on https: can open no other kind, not even to loopback.
  assert.equal(urlOf({}, '127.0.0.1:7400'), 'wss://127.0.0.1:7400/');
  LockstepClient.join(TOKEN, { WebSocket });
  const address = 'play.example.com:7400';
  assert.deepEqual(
    sockets.map(({ url }) => url),
    [`ws://${address}/`, `wss://${address}/`, `wss://proxy/${address}`, `wss://${address}/`],
  );
  assert.throws(() => LockstepClient.join('nonsense', { WebSocket }), /not a seat token/);
});

test('a link is resumed on new streams, with every input that no frame has had', async (t) => {
  const { world, client, room } = lockstep(t);
  client.sendInput(1, bytes('first'));
  client.sendInput(1, bytes('second'));
  await settle();
  const whole = sentLog(world.socket);
  world.socket.give(packet(0, NO_BYTES, 4));
  for (const fill of [2, 3]) {
    world.socket.give({ $case: 'closed', value: { reason: Reason.SLOW_READER, detail: '' } });
    world.run(500);
    const socket = world.socket.challenge(fill);
    const resume = { client: 0x0101_0101_0101_0101n, received: BigInt(room.offset), firstInput: 0n };
    assert.deepEqual([socket.all('proof')[0]?.resume, socket.packets()], [resume, []]);
    socket.give(room.packet([frame()]));
    assert.deepEqual([socket.packets()[0]?.offset, sentLog(socket)], [0, whole]);
  }
  assert.deepEqual([client.nextFrame()?.index, client.nextFrame()?.index, client.nextFrame()], [2, 3, undefined]);
});

test('8 KiB are sent unacknowledged and 64 KiB wait, and at the end each input is accounted for', async (t) => {
  const { world, client, seen, room } = lockstep(t);
  let sent = 0;
  while (client.sendInput(1, new Uint8Array(512)) !== undefined) sent++;
  await settle();
  world.run(1000);
  assert.deepEqual([sent, sentLog(world.socket).length], [126, 8192]);
  world.socket.give(room.packet([frame([2, 1, 0])], { end: { reason: 15, detail: 'why' } }));
  assert.deepEqual(seen.ended, []);
  while (client.nextFrame());
  assert.deepEqual([seen.inputSkipped.length, seen.inputSkipped[0]], [125, { input: 1, why: 'ended' }]);
  assert.deepEqual(seen.ended, [{ reason: 'cancelled', detail: 'why' }]);
});

test('a game that sends every millisecond stays under 250 packets a second', async (t) => {
  const { world, client } = lockstep(t);
  for (let ms = 0; ms < 1000; ms++) {
    world.sleep(1);
    client.sendInput(1, NO_BYTES);
    await Promise.resolve();
  }
  world.run(25);
  assert(world.socket.packets().length <= 250);
  assert.equal(sentRecords(world.socket).length, 1000);
});

test('a hidden tab acknowledges until 1 MiB waits, and goes on when it wakes', (t) => {
  const { world, client, seen, room } = lockstep(t);
  const acknowledged = () => world.socket.packets().at(-1)?.acknowledged ?? 0;
  const large = frame(concat([0, 1], varint(1000), new Uint8Array(1000)));
  for (let count = 0; count < 1400; count++) {
    world.sleep(50);
    world.socket.give(room.packet([large]));
  }
  assert(acknowledged() > 900_000 && acknowledged() < 1024 * 1024, `${acknowledged()}`);
  assert.equal(client.hosts({ seat: 2 }), false);
  world.sleep(300_000);
  for (let count = 0; count < 100 && client.framesBehind; count++) {
    world.run(25);
    assert([...client.frames()].length <= 256);
  }
  world.run(200);
  assert.deepEqual([client.framesBehind, acknowledged(), client.hosts({ seat: 2 })], [0, room.offset, true]);
  assert.deepEqual([world.sockets.length, seen.ended], [1, []]);
});

test('a room that ignores a held acknowledgement is cut off', (t) => {
  const { world, seen, room } = lockstep(t);
  const large = frame(concat([0, 1], varint(1000), new Uint8Array(1000)));
  for (let count = 0; count < 3000; count++) world.socket.give(room.packet([large]));
  assert.match(seen.error[0]?.message ?? '', /far past/);
});

test('a silent stream is replaced after 5 s, and a silent room given up after 120 s', (t) => {
  const { world, seen } = lockstep(t);
  world.run(4900);
  assert(world.sockets.length === 1 && world.socket.packets().length >= 25);
  world.run(200);
  assert.equal(world.sockets.length, 2);
  world.run(114_000);
  assert.equal(seen.ended.length, 0);
  world.run(1000);
  assert.deepEqual([seen.ended[0]?.reason, world.timers.size], ['timed_out', 0]);
});

test('a room that was never reached is given up after 15 s, with how the last stream failed', (t) => {
  const world = fakeWorld(t);
  const full = { $case: 'closed', value: { reason: Reason.OVERLOADED, detail: 'too many' } } as const;
  const cases: [(socket: FakeSocket) => unknown, RegExp][] = [
    [() => {}, /in 15 s.*silent for 5 s/],
    [(socket) => socket.fire('close'), /in 15 s.*could not be made/],
    [(socket) => socket.closed || socket.challenge().give(full), /in 15 s.*overloaded \(too many\)/],
  ];
  for (const [fail, detail] of cases) {
    const { ended } = lockstepEvents(LockstepClient.join(TOKEN, { WebSocket: world.WebSocket }));
    for (let ms = 0; ms <= 15_000; ms += 25) {
      assert.equal(ended.length, 0);
      fail(world.socket);
      world.run(25);
    }
    assert.deepEqual([ended[0]?.reason, world.timers.size], ['timed_out', 0]);
    assert.match(ended[0]?.detail ?? '', detail);
  }
});

test('a bad URL for a room throws, and leaves no timer', (t) => {
  const { WebSocket, timers } = fakeWorld(t);
  assert.throws(() => LockstepClient.join(TOKEN, { WebSocket, urlOf: (address) => address }), /must begin with ws:/);
  assert.equal(timers.size, 0);
});

test('close sends what waits, also when the allowance of packets is spent', async (t) => {
  const { world, client } = lockstep(t);
  for (let count = 0; count < 30; count++) {
    client.sendInput(1, NO_BYTES);
    await Promise.resolve();
  }
  client.leave();
  client.close();
  const records = sentRecords(world.socket);
  assert.deepEqual([records.length, records.at(-1)?.$case, world.socket.closed], [31, 'leave', true]);
});

test("earlier links' inputs are not taken for this one's, and hosts follow the frames", (t) => {
  const { world, client, seen, room } = lockstep(t, 1n);
  const ids = [client.sendInput(1, NO_BYTES), client.sendInput(1, NO_BYTES)];
  const monsters = { $case: 'monsterHost', value: { subject: 3, host: 2 } } as const;
  const own = { $case: 'characterHost', value: { subject: 2, host: 0 } } as const;
  world.socket.give(room.packet([frame([0xc2, 1, 0xc0, 1, 2, 1, 0, 0xc2, 5], monsters, own)]));
  assert.deepEqual([client.hosts({ seat: 2 }), client.hosts({ monster: 8 })], [true, false]);
  assert.equal(client.nextFrame()?.inputs.length, 1);
  assert.deepEqual([client.hosts({ seat: 2 }), client.hosts({ monster: 8 })], [false, true]);
  assert.deepEqual([ids, seen.inputSkipped, client.settledInputs], [[0, 1], [{ input: 1, why: 'away' }], 2]);
});

test('a check has the checksum of its frame and the facts since the last', async (t) => {
  const { world, client, room } = lockstep(t);
  world.socket.give(room.packet(Array(34).fill(frame())));
  for (let next = client.nextFrame(); next; next = client.nextFrame()) {
    client.reportChecksum(BigInt(-next.index));
    if (next.index % 16 === 0) client.reportFact(3, 4n);
  }
  client.reportEnd(bytes('won'));
  client.reportEnd(bytes('lost'));
  await settle();
  assert.deepEqual(sentRecords(world.socket), [
    { $case: 'check', value: { frame: 30, checksum: 2n ** 64n - 30n, facts: [{ frame: 16, kind: 3, value: 4n }] } },
    { $case: 'check', value: { frame: 35, facts: [{ frame: 32, kind: 3, value: 4n }] } },
    { $case: 'report', value: bytes('won') },
  ]);
});

test('frames that come with 120 ms of jitter are run evenly', (t) => {
  const { world, client, room } = lockstep(t);
  const random = randomOf(1);
  const runAt: number[] = [];
  for (let ms = 0, index = 1, comes = 50; ms < 30_000; ms += 5) {
    world.sleep(5);
    for (; comes <= ms; comes = ++index * 50 + random(120)) world.socket.give(room.packet([frame()]));
    for (const _ of client.frames()) runAt.push(ms);
  }
  const gaps = runAt.slice(-300).map((ms, index, all) => ms - (all[index - 1] ?? ms - 50));
  assert(gaps.filter((gap) => Math.abs(gap - 50) > 10).length <= 10, `${gaps}`);
  assert(runAt.length >= 596, `${runAt.length} frames`);
});

test('others are shown two ticks back, on their way, but not across a teleport or after their removal', (t) => {
  const { world, client, seen, tick } = arena(t);
  const other = () => client.entities().find(({ id }) => id === 2);
  const halfOn = () => {
    world.sleep(25);
    client.advance();
    world.sleep(-25);
    return other();
  };
  tick(1, { updates: [[1, 0, {}]] });
  assert.equal(seen.arrived.length, 0);
  tick(2, { updates: [[2, 0, { [SLOT.facing]: 3500, [SLOT.owner]: 1 }]] });
  tick(3, { updates: [[2, 1, { [SLOT.x]: 100, [SLOT.facing]: -3200 }]] });
  tick(4, { updates: [[2, 1, { [SLOT.x]: 900, [SLOT.teleports]: 1 }]] });
  const { position, facing, owner, side } = halfOn() ?? assert.fail();
  assert.deepEqual([position.x, facing, owner, side, client.latest(2)?.position.x], [0.5, 10, 0, undefined, 10]);
  tick(5, { removed: [2] });
  assert.deepEqual([halfOn()?.position.x, client.latest(2)], [1, undefined]);
  tick(6);
  assert.equal(other()?.position.x, 10);
  tick(8);
  assert.deepEqual([other(), seen.arrived.length], [undefined, 1]);
  const { framesRun, earlierSnapshots } = world.socket.packets().at(-1)?.status ?? assert.fail();
  assert.deepEqual([framesRun, earlierSnapshots], [8, 0b1111110]);
  tick(9, { era: 1 });
  assert.deepEqual(client.entities(), []);
});

test('prediction runs the commands that the newest snapshot does not reflect', (t) => {
  const { client, seen, tick } = arena(t);
  const predicted = () =>
    client.predict((own, [step = 0]) => {
      own.position.x += step;
    })?.position.x;
  assert.equal(client.sendCommand(NO_BYTES), undefined);
  tick(1, { commands: 10, epoch: 1, updates: [[1, 0, { [SLOT.x]: 100 }]] });
  const numbers = [1, 2].map((step) => client.sendCommand(Uint8Array.of(step)));
  assert.deepEqual([numbers, predicted()], [[10, 11], 4]);
  assert.equal(tick(2, { commands: 11, epoch: 1, updates: [[1, 1, { [SLOT.x]: 50 }]] }), 1);
  assert.deepEqual([client.nextUnsettled, predicted()], [11, 3.5]);
  client.sendCommand(NO_BYTES, { moveTo: { position: { x: 7.004, y: 0, z: 0 }, facing: 0 } });
  assert.equal(predicted(), 7);
  tick(3, { commands: 11, epoch: 2 });
  assert.deepEqual([predicted(), seen.corrected.map(({ position }) => position.x)], [3.5, [1, 1.5]]);
});
