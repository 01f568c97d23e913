// A lockstep room's data, newcomers and pauses, against a scripted room.
import assert from 'node:assert/strict';
import { type TestContext, test } from 'node:test';
import { LockstepClient } from '../dist/index.js';
import { bytes, lockstepEvents } from './common.js';
import { FakeRoom, fakeWorld, frame, pause, roster, seatData, seating, TOKEN } from './fake.js';

/** The client has seat 2. */
function join(t: TestContext) {
  const world = fakeWorld(t);
  const client = LockstepClient.join(TOKEN, { WebSocket: world.WebSocket });
  const [seen, room] = [lockstepEvents(client), new FakeRoom()];
  t.after(() => assert.deepEqual(seen.error, []));
  world.socket.challenge();
  const give = (...parts: Parameters<FakeRoom['packet']>) => world.socket.give(room.packet(...parts));
  return { world, client, seen, give };
}

const loadout = (seat: number, text: string) => ({ $case: 'loadout', value: { seat, payload: bytes(text) } }) as const;

test("`joined` waits for the seats' data, and the lobby for `joined`", (t) => {
  const { seen, give } = join(t);
  const lobby = Uint8Array.of(254, 255, 255, 255);
  give([roster(false, { data: '{"map":["é"]}', seatDataCount: 2 }), seatData(0, 'false')], { lobby });
  assert.deepEqual([seen.joined.length, seen.lobby.length], [0, 0]);
  give([seatData(2, '[1]')], { lobby });
  assert.deepEqual([seen.joined[0]?.data, seen.joined[0]?.seatData], [{ map: ['é'] }, [false, undefined, [1]]]);
  // A seat that is not ready can see a newcomer in the lobby before it gets the seating.
  assert.deepEqual(seen.lobby, [{ seats: ['ready', 'absent', 'absent', 'absent'] }]);
});

test("a newcomer before the start changes the seats, and voids its seat's loadout", (t) => {
  const { client, seen, give } = join(t);
  give([roster(), loadout(0, 'old'), loadout(1, 'bow'), seating(0, '7', true), seating(3), frame()]);
  assert.deepEqual(seen.seated, [
    { seat: 0, zone: 1, player: 100n, side: 1, data: 7 },
    { seat: 3, zone: 1, player: 103n, side: 1, data: undefined },
  ]);
  const loadouts = [undefined, bytes('bow'), undefined, undefined];
  assert.deepEqual([client.nextFrame()?.events, seen.joined[0]?.seats.length], [[{ type: 'start', loadouts }], 3]);
});

test('a later newcomer is an event in the next frame, and has no character before that', (t) => {
  const { client, seen, give } = join(t);
  const seats = [0, 1].map((side) => ({ zone: 1, player: 1n, side }));
  const joining = frame([], { $case: 'presence', value: { seat: 2, presence: 6 } });
  give([roster(false, { seats }), frame(), seating(2, '"bow"'), loadout(2, 'go'), joining]);
  client.nextFrame();
  assert.equal(client.hosts({ seat: 2 }), false);
  assert.deepEqual(client.nextFrame()?.events, [
    { type: 'seated', seat: 2, zone: 1, player: 102n, side: 1, data: 'bow', takesOver: false },
    { type: 'loadout', seat: 2, payload: bytes('go') },
    { type: 'presence', seat: 2, presence: 'joining' },
  ]);
  assert.deepEqual([client.hosts({ seat: 2 }), seen.seated, seen.loadout], [true, [], []]);
});

test('a pause is told after the game has run the frames before it, and only the last between two frames', (t) => {
  const { world, client, give } = join(t);
  const order: unknown[] = [];
  client.on('pause', ({ paused, voters }) => order.push(`${paused} ${voters}`));
  client.on('ended', () => order.push('ended'));
  give([roster(), frame(), pause({ voters: [1] }), pause({ voters: [0, 1] }), frame(), pause({ paused: true })]);
  const run = () => {
    for (let count = 0; count < 10; count++, world.sleep(25))
      for (const { index } of client.frames()) order.push(index);
  };
  run();
  give([pause({ ended: 1 })]);
  assert.deepEqual(order.splice(0), [1, 'false 0,1', 2, 'true ', 'false ']);
  give([frame(), pause({ paused: true, ended: 1 })], { end: { reason: 15, detail: '' } });
  run();
  assert.deepEqual(order, [3, 'true ', 'ended']);
});

test('a vote names the next pause, and is not carried over to the one after', (t) => {
  const { world, client, give } = join(t);
  const sent = () => {
    world.run(200);
    return world.socket.packets().at(-1)?.status.pauseVote;
  };
  give([roster(), frame()]);
  assert.deepEqual([client.votePause(), sent()], [false, 0]);
  client.nextFrame();
  assert.deepEqual([client.votePause(), sent()], [true, 1]);
  give([pause({ ended: 1 })]);
  assert.deepEqual([sent(), client.votePause(), sent(), client.votePause(false), sent()], [1, true, 2, true, 0]);
});

test('frames are still run evenly after a long pause', (t) => {
  const { world, client, give } = join(t);
  give([roster()]);
  /** Frames come two at a time. Returns the gaps at which the last twenty were run. */
  const play = () => {
    const runAt: number[] = [];
    for (let ms = 0; ms < 5000; ms += 5, world.sleep(5)) {
      if (ms % 100 === 0) give([frame(), frame()]);
      for (const _ of client.frames()) runAt.push(ms);
    }
    return runAt.map((ms, index) => ms - (runAt[index - 1] ?? 0)).slice(-20);
  };
  play();
  give([pause({ paused: true })]);
  world.sleep(3000);
  give([pause({ ended: 1 })]);
  assert.deepEqual(
    play().filter((gap) => Math.abs(gap - 50) > 5),
    [],
  );
});
