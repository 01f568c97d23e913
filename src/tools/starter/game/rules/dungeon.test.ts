import { ArenaTrial, assert, test } from 'tickshard/test';
import { writeIntent } from '../shared/protocol.ts';
import dungeon, { Slime } from './dungeon.ts';

test('the vault opens once every slime is gone, and its chest wins the match', () => {
  const trial = new ArenaTrial(dungeon, { map: 'dungeon', seats: [{ data: { items: ['sword'] } }] });
  const [hero] = trial.state.heroes;
  for (const slime of trial.arena.entities(Slime)) {
    if (!slime.exists) continue;
    assert(trial.arena.map.isShut('vault'));
    trial.advance(0.4);
    hero.teleport(slime.position);
    trial.command(0, writeIntent({ x: 0, z: 0, strikes: true }));
    trial.tick();
  }
  assert(!trial.arena.map.isShut('vault'));

  hero.teleport(trial.arena.map.objects('chest')[0].position);
  trial.command(0);
  trial.tick();
  assert.equal(trial.result.won, true);
});
