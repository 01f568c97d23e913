// Where a scene's characters are drawn, against a scripted server.
import assert from 'node:assert/strict';
import { type TestContext, test } from 'node:test';
import { SceneClient, type SceneOptions } from '../dist/index.js';
import { concat, varint } from '../dist/wire/bytes.js';
import { randomOf } from './common.js';
import { appear, batchAt, fakeWorld, placed, zigzag } from './fake.js';

interface Step {
  facing?: number;
  /** In units a second, along a path whose points are each an x and a z from the one before. */
  speed?: number;
  path?: [number, number][];
}

/** Entity 1 moves by `x` units. */
function step(x: number, { facing = 0, speed = 0, path }: Step = {}): Uint8Array {
  const head = facing * 10 + (path ? 1 << 14 : 0);
  const points = path?.flatMap(([x, z]) => [x, 0, z].flatMap((length) => zigzag(length * 100))) ?? [];
  return concat(
    [1, head & 255, head >> 8],
    zigzag(x * 100),
    [0],
    path ? [...varint(speed * 100), path.length] : [],
    points,
  );
}

/** One character stands at the origin, since tick 0. */
function watch(t: TestContext, options: Partial<SceneOptions> = {}) {
  const world = fakeWorld(t);
  const scene = SceneClient.connect('ws://a', { login: { ticket: 't' }, WebSocket: world.WebSocket, ...options });
  world.socket.fire('open').giveBytes(batchAt(0, placed(), appear(1, 7n)));
  const [who = assert.fail('nobody appeared')] = scene.view;
  return {
    world,
    scene,
    who,
    give: (tick: number, ...moves: Uint8Array[]) =>
      world.socket.giveBytes(batchAt(tick, { $case: 'moves', value: concat(...moves) })),
    /** The x, z and facing after so long, and whether it is moving. */
    after(ms: number) {
      world.sleep(ms);
      const { position, facing, moving } = scene.poseOf(who);
      return [...[position.x, position.z, facing].map((value) => Math.round(value * 100) / 100), moving];
    },
  };
}

test('a player glides from move to move, turns the short way, and stays at the last', (t) => {
  const { give, after } = watch(t);
  assert.deepEqual(after(3000), [0, 0, 0, false]);
  give(90, step(1, { facing: 340 }));
  assert.deepEqual(
    [after(0), after(80)],
    [
      [0, 0, 0, true],
      [0.5, 0, 350, true],
    ],
  );
  after(20);
  give(93, step(1, { facing: 40 }));
  assert.deepEqual(
    [after(110), after(5000)],
    [
      [1.5, 0, 10, true],
      [2, 0, 40, false],
    ],
  );
});

test('moves that come with 50 ms of jitter are drawn at an even speed, also once the network is slower', (t) => {
  const { give, after } = watch(t);
  const random = randomOf(1);
  const strides: number[] = [];
  for (let ms = 0, sends = 1, comes = 100, x = 0; ms < 30_000; ms += 10) {
    for (; comes <= ms; comes = ++sends * 100 + random(50) + (sends > 100 ? 300 : 0)) give(sends * 3, step(1));
    const next = Number(after(10)[0]);
    strides.push(next - x);
    x = next;
  }
  const uneven = (from: number, to: number) =>
    strides.slice(from, to).filter((stride) => stride < 0.075 || stride > 0.135);
  assert.deepEqual([uneven(300, 1000), uneven(1300, 3000)], [[], []]);
});

test('a path is walked round its corners to its end, facing the way ahead', (t) => {
  const { world, give, after } = watch(t);
  world.sleep(100);
  give(
    3,
    step(0, {
      facing: 90,
      speed: 2,
      path: [
        [4, 0],
        [0, 0],
        [0, -2],
      ],
    }),
  );
  assert.deepEqual(
    [after(1160), after(1500), after(1000)],
    [
      [2, 0, 90, true],
      [4, -1, 180, true],
      [4, -2, 180, false],
    ],
  );
});

test('a move ends a path, and leads on from where the walk had got to', (t) => {
  const { world, give, after } = watch(t);
  world.sleep(100);
  give(3, step(0, { facing: 90, speed: 10, path: [[100, 0]] }));
  world.sleep(3000);
  give(93, step(30, { facing: 90 }));
  assert.deepEqual(
    [after(0), after(80), after(1000)],
    [
      [28.4, 0, 90, true],
      [29.2, 0, 90, true],
      [30, 0, 90, false],
    ],
  );
});

test('a long move is a teleport, and a stop with a move after it in one send is one glide', (t) => {
  const { world, give, after } = watch(t, { snapDistance: 5 });
  world.sleep(1000);
  give(30, step(6));
  assert.deepEqual(
    [after(150), after(850)],
    [
      [0, 0, 0, false],
      [6, 0, 0, false],
    ],
  );
  give(60, step(1), step(1));
  assert.deepEqual(after(80), [7, 0, 0, true]);
});

test('one who has left is where it was last, and a copy of it is refused', (t) => {
  const { world, scene, who, give, after } = watch(t);
  give(3, step(1));
  world.socket.give({ $case: 'leave', value: { entity: 1, exited: true } });
  assert.deepEqual([after(1000), scene.view.size], [[1, 0, 0, false], 0]);
  assert.throws(() => scene.poseOf({ ...who }), /not one of this client's characters/);
});
