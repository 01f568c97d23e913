// The walls of the demo's maps, on a real server.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ArenaClient, SceneClient, type SceneEvents } from '../dist/index.js';
import { randomOf, record, sceneEvents } from './common.js';
import { network, serve, until } from './server.js';

test('a player who slides along the walls is never corrected, and one who ignores them is', async (t) => {
  const { listen } = await serve(t);
  const net = network();
  const login = { development: { zone: 1, player: 1n } };
  const city = SceneClient.connect(`ws://${listen}`, { login, WebSocket: net.WebSocket });
  t.after(() => city.close());
  const [seen, told] = [sceneEvents(city), record<SceneEvents, 'walls'>(city, ['walls'])];
  city.wantWalls();
  const walls = await until(() => seen.arrived.length && city.walls);
  assert(walls);

  // There is a house from z = 43 to 53 here, and players keep 0.8 from it.
  const [front, inside] = [
    { x: 14, y: 0, z: 40 },
    { x: 15, y: 0, z: 48 },
  ];
  const slid = walls.slide(front, inside);
  assert.deepEqual([slid.x.toFixed(2), slid.z.toFixed(2), walls.firstWall(front, inside)], ['15.00', '42.20', 3 / 8]);

  const random = randomOf(1);
  let at = front;
  for (let step = 0; step < 60; step++) {
    city.report({ position: at, facing: 0, stopped: true });
    at = walls.slide(at, { x: at.x + random(9) - 4, y: 0, z: at.z + random(7) - 2 });
    await sleep(30);
  }
  city.report({ position: inside, facing: 0, stopped: true });
  await until(() => seen.corrected.length);
  assert.deepEqual(
    seen.corrected.map(({ reason }) => reason),
    ['off_map'],
  );

  await net.cut('down');
  await until(() => seen.placed.length === 2);
  assert.deepEqual(told.walls, [walls, walls]);
});

test("an arena's walls predict where the rules move a fighter", async (t) => {
  const room = await (await serve(t)).createRoom('arena', [1n]);
  const arena = ArenaClient.join(room.token(0), { WebSocket: network().WebSocket });
  t.after(() => arena.close());
  arena.wantWalls();
  arena.ready();
  const walls = await until(() => arena.walls);
  // The small field reaches 16 units each way along z, and has a wall from x = 5 to 7 and z = -2.5 to 2.5.
  const end = walls.slide({ x: 0, y: 0, z: 0 }, { x: 0, y: 0, z: 99 });
  assert.deepEqual([end.z.toFixed(2), walls.firstWall({ x: 0, y: 0, z: 0 }, { x: 10, y: 0, z: 0 })], ['15.40', 0.5]);
});
