// Whatever a server sends, the game gets at most an error and an end: nothing throws, and nothing hangs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { entryDecode } from '../dist/generated/tickshard/v1/stream.js';
import { ArenaClient, LockstepClient, SceneClient } from '../dist/index.js';
import { concat, NO_BYTES, varint } from '../dist/wire/bytes.js';
import type { Incoming } from '../dist/wire/stream.js';
import { arenaEvents, BIG_ID, bytes, lockstepEvents, randomOf, sceneEvents, vector } from './common.js';
import {
  appear,
  arenaEvent,
  batch,
  changes,
  FakeRoom,
  fakeWorld,
  field,
  frame,
  logOf,
  move,
  packet,
  pause,
  placed,
  roster,
  schema,
  seatData,
  seating,
  snapshot,
  splice,
  TOKEN,
  textPatch,
} from './fake.js';

const SEEDS = 3000;
type World = ReturnType<typeof fakeWorld>;
const challenge: Incoming = { $case: 'challenge', value: new Uint8Array(32) };
const BAG_AND_LOOK = schema({ 1: [field('bag', 'LIST'), field('look', 'ROTATION', { slot: 0, interpolated: true })] });

/** Each gives a client, what a game does with it in a tick, and a sound script of a server. */
const KINDS = {
  scene({ WebSocket }: World) {
    const client = SceneClient.connect('ws://a', { login: { ticket: 't' }, WebSocket });
    const { error, closed } = sceneEvents(client);
    const attributes = new Map([['__proto__', { value: { $case: 'integer', value: -5n } as const }]]);
    const room = { room: 1n, values: new Map([['a', 'b']]), players: 1, seats: 2, locked: true, published: '[1]' };
    void client.lobby.listRooms('a');
    const script: Incoming[] = [
      placed(),
      ...[300, 1, 2].map((entity) => appear(entity, BIG_ID)),
      { $case: 'moves', value: vector('moves') },
      { $case: 'profile', value: { entity: 1, profile: { name: 'é', attributes, dropped: true, inBattle: false } } },
      { $case: 'ping', value: { serverTimeUs: BIG_ID, roundTripUs: 9 } },
      { $case: 'message', value: { sender: BIG_ID, kind: 1, data: bytes('hi'), number: 1n } },
      { $case: 'leave', value: { entity: 2, exited: true } },
      { $case: 'entry', value: { ...entryDecode(NO_BYTES), id: BIG_ID, state: 3, room: BIG_ID, code: 'K7QM-4TX0' } },
      { $case: 'answer', value: { request: 1, refused: undefined, rooms: [room], next: BIG_ID } },
    ];
    const tick = () => {
      client.report({ position: { x: client.serverTimeMs ? 1 : 0, y: 0, z: 0 }, facing: 0 });
      for (const who of client.view) assert(Object.values(client.poseOf(who).position).every(Number.isFinite));
    };
    return { client, error, ends: closed, script, tick };
  },

  lockstep({ WebSocket }: World) {
    const client = LockstepClient.join(TOKEN, { WebSocket });
    const { error, ended } = lockstepEvents(client);
    const room = new FakeRoom();
    const verdict = { agreement: 1 as const, result: bytes('won'), dissenters: [1], unstored: false };
    const script = [
      challenge,
      room.packet([roster(false, { data: '[1]', seatDataCount: 1 }), seatData(1, '{"a":2}')], {
        earlierInputs: 1n,
        lobby: Uint8Array.of(254, 255, 50),
      }),
      room.packet([{ $case: 'loadout', value: { seat: 1, payload: bytes('sword') } }]),
      room.packet([frame([2, 7, 1, 9, 0x41, 9, 0xc2, 1], { $case: 'monsterHost', value: { subject: 4, host: 2 } })]),
      room.packet([pause({ paused: true, voters: [0, 2] }), seating(3, '"new"')]),
      room.packet([frame([0x82, 9, 1, 0], { $case: 'verdict', value: verdict })], { newestFrame: 2 }),
    ];
    const tick = () => {
      for (const _ of client.frames()) client.reportChecksum(1n);
      while (client.nextFrame()) if (client.hosts({ monster: 4 })) client.sendInput(1, NO_BYTES);
    };
    return { client, error, ends: ended, script, tick };
  },

  arena({ WebSocket }: World) {
    const client = ArenaClient.join(TOKEN, { WebSocket });
    const { error, ended } = arenaEvents(client);
    const room = new FakeRoom();
    const presence = { tick: 2, number: 0n, body: { $case: 'presence', value: { seat: 1, presence: 4 } } } as const;
    const script = [
      challenge,
      room.packet([roster(true)], snapshot(1, { epoch: 1, updates: [[1, 0, { 0: 5, 20: 1 }]] })),
      room.packet([{ $case: 'arenaEvent', value: presence }], snapshot(2, { updates: [[2, 0, { 1: -9 }]] })),
      room.packet([], snapshot(3, { commands: 1, removed: [2], updates: [[1, 2, { 0: 5, 23: 1 }]] })),
      room.packet([BAG_AND_LOOK, changes(1, 1, { 0: splice(0, 0, textPatch('axe')) }), arenaEvent(seating(3))]),
      room.packet([changes(1, 1, { 0: splice(0, 1) })], snapshot(4, { updates: [[1, 1, { 4: -7 }]] })),
    ];
    const tick = () => {
      client.advance();
      client.sendCommand(NO_BYTES, { moveTo: { position: { x: 1, y: 0, z: 0 }, facing: 0 } });
      client.predict(() => client.entities());
      for (const entity of client.entities()) client.fieldNames(entity.kind).map((name) => client.field(entity, name));
    };
    return { client, error, ends: ended, script, tick };
  },
};

function spoil(sound: Uint8Array, random: (bound: number) => number): Uint8Array {
  const at = random(sound.length);
  const noise = Array.from({ length: 1 + random(40) }, () => random(256));
  const changed = (part: number[]) => sound.map((byte, index) => part[index - at] ?? byte);
  const ways = [
    () => sound.subarray(0, at),
    () => concat(noise),
    () => concat(sound.subarray(0, at), noise, sound.subarray(at)),
    () => changed([(sound[at] ?? 0) ^ (1 << random(8))]),
    () => changed(noise.slice(0, 1 + random(3))),
    () => changed([...Array(random(10)).fill(255), 15]),
  ];
  return ways[random(ways.length)]?.() ?? sound;
}

for (const [name, start] of Object.entries(KINDS)) {
  test(`${name}: spoilt bytes`, (t) => {
    const world = fakeWorld(t);
    let failures = 0;
    for (let seed = 0; seed < SEEDS; seed++) {
      const random = randomOf(seed);
      const { client, error, ends, script, tick } = start(world);
      const socket = world.socket.fire('open');
      const victim = seed ? random(script.length) : -1;
      script.forEach((message, index) => {
        if (index !== victim) socket.give(message);
        // Inside a sound batch, so that the layers above the framing get their share.
        else if (message.value instanceof Uint8Array && random(2)) {
          socket.give({ ...message, value: spoil(message.value, random) } as Incoming);
        } else socket.giveBytes(spoil(batch(message), random));
        world.run(50);
        tick();
      });
      assert(error.length <= Math.min(seed, 1) && ends.length <= 1, `seed ${seed}: ${error}`);
      if (error[0]) {
        failures++;
        assert.match(error[0].message, /^the server sent something malformed/, `seed ${seed}`);
        assert.deepEqual([ends[0]?.reason, socket.closed, world.timers.size], ['malformed', true, 0], `seed ${seed}`);
      }
      client.close();
    }
    assert(failures > SEEDS / 2, `only ${failures} were noticed`);
  });
}

const after = (first: Uint8Array, ...records: Parameters<typeof logOf>) => packet(0, concat(first, logOf(...records)));
const [lockstep, arena] = [logOf(roster()), logOf(roster(true))];

const CASES: [keyof typeof KINDS, RegExp, Incoming[]][] = [
  ['scene', /not in view/, [placed(), { $case: 'moves', value: move(1, 1) }]],
  ['scene', /appears twice/, [placed(), appear(1, 1n), appear(1, 2n)]],
  ['scene', /points in a path is 33/, [placed(), { $case: 'moves', value: concat([1, 0, 64, 0, 0, 0, 33]) }]],
  ['lockstep', /before the challenge/, [packet(0, lockstep)]],
  ['lockstep', /leaves a gap/, [challenge, packet(1, lockstep)]],
  ['lockstep', /are acknowledged/, [challenge, packet(0, lockstep, 1)]],
  ['lockstep', /the limit is/, [challenge, packet(0, concat(varint(2 ** 40)))]],
  ['lockstep', /out of place/, [challenge, after(NO_BYTES, frame())]],
  ['lockstep', /no seat 9/, [challenge, after(lockstep, frame([9, 1, 0]))]],
  ['lockstep', /one before it/, [challenge, after(lockstep, frame([0x40]))]],
  ['lockstep', /JSON/, [challenge, after(NO_BYTES, roster(false, { data: '{' }))]],
  ['lockstep', /\(seatData\) is out of place/, [challenge, after(lockstep, seatData(0, '1'))]],
  ['lockstep', /\(frame\) is out of place/, [challenge, after(NO_BYTES, roster(false, { seatDataCount: 1 }), frame())]],
  ['lockstep', /no seat 3/, [challenge, after(NO_BYTES, roster(false, { seatDataCount: 1 }), seatData(3, '1'))]],
  ['lockstep', /cannot have seat 4/, [challenge, after(lockstep, seating(4))]],
  [
    'lockstep',
    /cannot have seat 64/,
    [challenge, after(lockstep, ...Array.from({ length: 62 }, (_, index) => seating(3 + index)))],
  ],
  ['lockstep', /no seat 7/, [challenge, after(lockstep, pause({ voters: [7] }))]],
  ['lockstep', /number of voters is/, [challenge, after(lockstep, pause({ voters: Array(65).fill(0) }))]],
  ['arena', /cannot have seat 5/, [challenge, after(arena, arenaEvent(seating(5)))]],
  ['arena', /'far' is impossible/, [challenge, after(arena, schema({ 1: [field('far', 'INT', { slot: 16 })] }))]],
  [
    'arena',
    /'fine' is impossible/,
    [challenge, after(arena, schema({ 1: [field('fine', 'FLOAT', { stepsPerUnit: 0 })] }))],
  ],
  ['arena', /has no field 2/, [challenge, after(arena, BAG_AND_LOOK, changes(1, 1, { 2: textPatch('') }))]],
  ['arena', /patch is empty/, [challenge, after(arena, BAG_AND_LOOK, changes(1, 1, { 0: { body: undefined } }))]],
  ['arena', /beyond a list of 0/, [challenge, after(arena, BAG_AND_LOOK, changes(1, 1, { 0: splice(0, 1) }))]],
  ['arena', /has no state/, [challenge, packet(0, arena, 0, snapshot(5, { updates: [[1, 2, {}]] }))]],
  ['arena', /more than 24/, [challenge, packet(0, arena, 0, snapshot(5, { updates: [[1, 0, { 24: 1 }]] }))]],
];

for (const [kind, why, messages] of CASES) {
  test(`${kind}: ${why.source}`, (t) => {
    const world = fakeWorld(t);
    const { error, ends } = KINDS[kind](world);
    world.socket.fire('open').give(...messages);
    assert.match(error[0]?.message ?? '', why);
    assert.equal(ends[0]?.reason, 'malformed');
  });
}

test('a server can make neither a field nor the gap between two frames grow without end', (t) => {
  const world = fakeWorld(t);
  const large = 'x'.repeat(60_000);
  const floods = [
    ['arena', /'bag' is too large/, [roster(true), BAG_AND_LOOK], changes(1, 1, { 0: splice(0, 0, textPatch(large)) })],
    ['lockstep', /between two frames/, [roster(), frame()], seating(0, `"${large}"`)],
  ] as const;
  for (const [kind, why, opening, record] of floods) {
    const [{ error }, room] = [KINDS[kind](world), new FakeRoom()];
    world.socket.challenge().give(room.packet([...opening]));
    for (let count = 0; count < 300 && !error.length; count++) {
      world.socket.give(room.packet([record]));
      world.run(50);
    }
    assert.match(error[0]?.message ?? '', why);
  }
});

test('a text message is malformed, and an unknown message or reason is not', (t) => {
  const world = fakeWorld(t);
  const first = KINDS.scene(world);
  world.socket.fire('open').fire('message', 'hello');
  assert.match(first.error[0]?.message ?? '', /is text/);

  const second = KINDS.scene(world);
  world.socket.fire('open').give(placed());
  world.socket.giveBytes(concat([5, 0x0a, 3], varint((99 << 3) | 2), [0]));
  world.socket.give({ $case: 'closed', value: { reason: 999 as never, detail: 'new' } });
  assert.deepEqual([second.error, second.ends], [[], [{ reason: 'unknown', detail: 'new' }]]);
});

test('a replay that is cut or changed anywhere ends as damaged, after its whole frames', () => {
  const sound = vector('replay');
  const play = (file: Uint8Array) => {
    const client = LockstepClient.replay(file);
    const { ended } = lockstepEvents(client);
    let frames = 0;
    while (client.nextFrame()) frames++;
    return [frames, ended.map((end) => end.reason)];
  };
  assert.deepEqual(play(sound), [1, ['cancelled']]);
  const frameEnd = sound.length - 9;
  for (let at = 0; at < sound.length; at++) {
    const expected = [at < frameEnd ? 0 : 1, ['damaged']];
    assert.deepEqual(play(sound.subarray(0, at)), expected, `cut at ${at}`);
    assert.deepEqual(play(sound.map((byte, index) => (index === at ? byte ^ 4 : byte))), expected, `changed at ${at}`);
  }
});
