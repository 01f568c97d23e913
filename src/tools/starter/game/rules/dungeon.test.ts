import { ArenaTrial, assert, test } from 'tickshard/test';
import { writeIntent } from '../shared/protocol.ts';
import dungeon, { Slime } from './dungeon.ts';

test('a hero drops in and fells every slime, which opens the vault, whose chest wins the match', () => {
  const trial = new ArenaTrial(dungeon, { map: 'dungeon' });
  const seat = trial.join({ data: { attrs: { hero: 'Ada', items: 'sword' } } });
  trial.tick();
  const hero = trial.state.heroes[seat];
  for (const slime of trial.arena.entities(Slime)) {
    if (!slime.exists) continue;
    assert(trial.arena.map.isShut('vault'));
    trial.advance(0.4);
    hero.teleport(slime.position);
    trial.command(seat, writeIntent({ x: 0, z: 0, strikes: true }));
    trial.tick();
  }
  assert(!trial.arena.map.isShut('vault'));

  hero.teleport(trial.arena.map.objects('chest')[0].position);
  trial.command(seat);
  trial.tick();
  assert.equal(trial.result.won, true);
});
