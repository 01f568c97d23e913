// Named fields, newcomers and spectators, on the example dungeon's real server.
import assert from 'node:assert/strict';
import { type TestContext, test } from 'node:test';
import { ArenaClient, type Quaternion } from '../dist/index.js';
import { arenaEvents, text } from './common.js';
import { network, serve, until } from './server.js';

interface Fields {
  name: string;
  bag: string[];
  torch: number;
  look: Quaternion;
  map: string[];
  chests_left: number;
  found: ReadonlyMap<string, number>;
}

const CONFIG = '[rooms.dungeon]\nmax_seats = 4\nspectator_delay_s = 1';
/** The second chest is behind a wall, so the run lasts until it is cancelled. */
const MAP = ['S..c#.c'];
const HERO = 1;
const WALK_ALONG_X = Uint8Array.of(2, 1);

/** Runs a game's loop, in which a hero stands until it `walks`. It returns once the client has arrived. */
async function enter(t: TestContext, token: string) {
  const arena = ArenaClient.join<Fields>(token, network());
  const seen = arenaEvents(arena);
  const ofOwn = <Name extends keyof Fields>(name: Name) => arena.own && arena.field(arena.own, name);
  const holdings = () => [ofOwn('name'), ofOwn('bag'), arena.roomField('chests_left'), arena.roomField('found')];
  const heroes = () => arena.entities().filter(({ kind }) => kind === HERO);
  const names = () =>
    heroes()
      .map((entity) => arena.field(entity, 'name'))
      .join();
  const hero = { arena, seen, ofOwn, holdings, heroes, names, atArrival: [] as unknown[], walks: false };
  arena.on('arrived', () => (hero.atArrival = holdings()));
  const loop = setInterval(() => {
    for (let due = arena.advance(); due > 0; due--) if (hero.walks) arena.sendCommand(WALK_ALONG_X);
  }, 8);
  t.after(() => {
    clearInterval(loop);
    arena.close();
  });
  arena.ready();
  await until(() => seen.arrived.length + seen.ended.length);
  assert.deepEqual([seen.ended, seen.error], [[], []]);
  return hero;
}

test('names and bags outlast a rejoin, change with a replacement, and reach a spectator', async (t) => {
  const server = await serve(t, CONFIG, undefined, 'dungeon');
  const seats = [{ player: '1', data: { name: 'Ada', gear: ['axe'] } }];
  const room = await server.createRoom('dungeon', [], { seats, data: { map: MAP, loot: ['ruby'] } });
  const first = await enter(t, room.token(0));
  assert.deepEqual(first.atArrival.slice(0, 3), ['Ada', ['axe'], 2]);
  assert.deepEqual(
    [first.arena.roomField('map'), first.arena.fieldNames(HERO)],
    [MAP, ['name', 'bag', 'torch', 'look']],
  );
  first.walks = true;
  const looted = ['Ada', ['axe', 'ruby'], 1, new Map([['ruby', 1]])];
  await until(
    () =>
      first.ofOwn('bag')?.length === 2 &&
      first.arena.roomField('found')?.size &&
      first.arena.roomField('chests_left') === 1,
  );
  assert.deepEqual(first.holdings(), looted);
  const bags = first.seen.changed.flatMap((change) => (change.field === 'bag' ? [change.value.join()] : []));
  assert.deepEqual(bags, ['axe', 'axe,ruby']);
  assert.deepEqual([first.ofOwn('look')?.y.toFixed(2), first.ofOwn('look')?.w.toFixed(2)], ['0.71', '0.71']);
  // The room sends the torch in thousandths, so anything finer was interpolated.
  await until(() => first.heroes().some((hero) => /[1-9]$/.test(first.arena.field(hero, 'torch')?.toFixed(4) ?? '')));

  const ben = await enter(t, await room.add('seats', { player: '2', side: 1, data: { name: 'Ben' } }));
  await until(() => first.names() === 'Ada,Ben' && ben.names() === 'Ada,Ben' && first.seen.presence.length >= 2);
  assert.deepEqual(first.seen.seated, [{ seat: 1, zone: 1, player: 2n, side: 1, takesOver: false }]);
  assert.deepEqual(first.seen.presence.filter(({ seat }) => seat === 1)[0]?.presence, 'joining');
  const [adaToBen = assert.fail()] = ben.heroes();
  const hidden = [ben.arena.field(adaToBen, 'bag'), ben.arena.field(adaToBen, 'torch'), ben.arena.roomField('found')];
  assert.deepEqual(hidden, [undefined, undefined, new Map()]);
  assert.deepEqual(
    ben.arena.entities().map(({ kind }) => kind),
    [2, HERO, HERO],
  );

  const ada = await enter(t, room.token(0));
  assert.deepEqual([ada.atArrival, ada.seen.joined[0]?.seats.length], [looted, 2]);
  const watcher = await enter(t, await room.add('spectators', { seat: 0 }));
  assert.deepEqual([watcher.atArrival, watcher.arena.seat], [looted, undefined]);

  const bensHero = ben.arena.own?.id;
  const cy = await enter(t, await room.add('seats', { player: '3', replaces: 1, data: { name: 'Cy', gear: ['bow'] } }));
  assert.deepEqual([cy.atArrival, cy.arena.own?.id], [['Cy', ['bow'], 1, new Map()], bensHero]);
  await until(() => [ada, watcher].every(({ names, seen }) => names() === 'Ada,Cy' && seen.seated.length));
  for (const { seen } of [ada, watcher]) {
    assert.deepEqual(seen.seated.at(-1), { seat: 1, zone: 1, player: 3n, side: 1, takesOver: true });
    assert(seen.changed.every(({ field, entity }) => field !== 'bag' || entity !== bensHero));
  }

  await server.call('DELETE', `rooms/${room.id}`);
  const all = [first, ben, ada, cy, watcher];
  await until(() => all.every(({ seen }) => seen.ended.length));
  assert.deepEqual(
    all.map(({ seen }) => seen.ended[0]?.reason),
    ['replaced', 'kicked', 'finished', 'finished', 'finished'],
  );
  assert.deepEqual(
    all.flatMap(({ seen }) => seen.finished.map(({ result }) => text(result))),
    Array(3).fill('escaped'),
  );
  assert.deepEqual(
    all.flatMap(({ seen }) => seen.error),
    [],
  );
});
