// Commands that an arena has dropped, which it names both beside its snapshots and in its log.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ArenaClient } from '../dist/index.js';
import { FakeRoom, fakeWorld, roster, snapshot, TOKEN } from './fake.js';

test('the game hears once of dropped commands, whichever word of them comes first', (t) => {
  const world = fakeWorld(t);
  const client = ArenaClient.join(TOKEN, { WebSocket: world.WebSocket });
  const room = new FakeRoom();
  const heard: number[] = [];
  client.on('commandsDropped', ({ first }) => heard.push(first));
  const dropped = (first: bigint) => ({ first, count: 2n });
  const event = (first: bigint) =>
    ({
      $case: 'arenaEvent',
      value: { tick: 1, number: 0n, body: { $case: 'dropped', value: dropped(first) } },
    }) as const;

  world.socket.challenge().give(room.packet([roster(true)], snapshot(1)));
  world.socket.give(room.packet([], { ...snapshot(2), dropped: dropped(0n) }));
  assert.deepEqual(heard, [0]);
  world.socket.give(room.packet([event(0n), event(5n)], { ...snapshot(3), dropped: dropped(5n) }));
  world.socket.give(room.packet([], { ...snapshot(4), dropped: dropped(5n) }));
  assert.deepEqual(heard, [0, 5]);
  client.close();
});
